"""A real Prometheus, with the shipped configuration and rules, on a clock that runs fast."""

import json
import math
import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

from fleet_support import free_address, get

MILLISECONDS = {"m": 300, "h": 60 * 300}
SCRAPE_INTERVAL = "500ms"


def hastened(rules):
    """The same rules with shorter windows and offsets, and without `for`. promtool's tests have the real durations."""
    rules = re.sub(r"(?m)^ *for: \w+\n", "", rules)
    return re.sub(r"(\[|offset )(\d+)([mh])\b", lambda it: f"{it[1]}{int(it[2]) * MILLISECONDS[it[3]]}ms", rules)


def aimed(configuration, *jobs):
    """The same configuration with each job's own targets replaced."""
    remaining = list(jobs)
    configuration = re.sub(r"targets: .*", lambda _: f"targets: {json.dumps(remaining.pop(0))}", configuration)
    assert not remaining
    return re.sub(r"(?<=_interval: )\w+", SCRAPE_INTERVAL, configuration)


class Prometheus:
    def __init__(self, address):
        self.address = address

    def api(self, path, **parameters):
        return json.loads(get(self.address, f"/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def query(self, expression):
        """The labels and the value of each series that has a number."""
        found = [(it["metric"], float(it["value"][1])) for it in self.api("query", query=expression)["result"]]
        return [(labels, value) for labels, value in found if math.isfinite(value)]

    def rules(self):
        return [rule for group in self.api("rules")["groups"] for rule in group["rules"]]


@contextmanager
def prometheus(shipped, folder, *jobs):
    for rules in shipped.glob("*-rules.yml"):
        (folder / rules.name).write_text(hastened(rules.read_text()))
    (folder / "prometheus.yml").write_text(aimed((shipped / "prometheus.yml").read_text(), *jobs))

    address = free_address()
    command = ["prometheus", f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            yield Prometheus(address)
        finally:
            server.kill()
