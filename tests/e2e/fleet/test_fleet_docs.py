"""What metrics.md says of the metrics, against what a process emits."""

import json
import os
import re
import shlex
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from fleet_support import assert_eventually, launched, linked, running, scrape
from released_metrics import RELEASED

HERE = Path(__file__).parent
MAX_NAMES = 256


def rows_of(page):
    lines = (HERE / page).read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]


@pytest.fixture(scope="module")
def index():
    """The type and the labels of each metric, by its name."""
    rows = [row for row in rows_of("metrics.md") if re.fullmatch(r"`(tidemark|exposer)_\w+`", row[0])]
    found = {name.strip("`"): (kind, set(re.findall(r"\w+", labels))) for name, kind, labels, _ in rows}
    assert len(found) == len(rows)
    return found


@pytest.fixture(scope="module")
def emitted(prefix, tmp_path_factory):
    """The series of two processes with every fault: one under `tidemark run`, and one with too many workspaces."""
    folder = tmp_path_factory.mktemp("emitted")  # which, as it exists, sets off the faults

    def series_at(address):
        series = scrape(address)
        metrics = {one.metric for one in series}
        assert {"tidemark_spills_total", "tidemark_op_device_seconds"} <= metrics
        assert "tidemark_steps_total" in metrics or "tidemark_run_processes" not in metrics
        assert "tidemark_kernel_runs_total" in metrics or "tidemark_kernel_tracing" not in metrics
        return series

    command = shlex.join([str(prefix / "libexec/tidemark/fleet_workload"), str(folder)])
    with linked(prefix, folder, "300") as own, launched(prefix, folder, command) as run:
        return assert_eventually(lambda: {"linked": series_at(own), "run": series_at(run)})


def test_every_metric_is_in_the_index_with_its_type_and_labels(emitted, index):
    for metric, kind, labels in emitted["linked"] + emitted["run"]:
        assert index.get(metric) == (kind, set(labels) - {"uuid", "rank", "process", "le", "quantile"}), metric


def test_everything_in_the_index_is_emitted(emitted, index):
    series = emitted["linked"] + emitted["run"]
    missing = set(index) - {one.metric for one in series}
    if any(one.labels.get("cuda") == "off" for one in series):
        missing = {metric for metric in missing if not metric.startswith("tidemark_kernel_")}
    assert not missing


def test_every_released_metric_is_in_the_index_as_it_was(index):
    released = {metric: (kind, set(labels.split())) for metric, (kind, labels) in RELEASED.items()}
    assert {metric: index.get(metric) for metric in released} == released


def test_the_source_has_no_metric_beyond_the_index(index):
    source = os.environ.get("TIDEMARK_TEST_SOURCE") or pytest.skip("it needs the source, which CTest names")
    definition = re.compile(r'(?:Metric \w+\{|\b(?:counter|gauge|histogram)\()\s*"(tidemark_\w+)"')
    files = [file for layer in ("profiler", "runtime", "ops") for file in Path(source, layer).rglob("*.[ch]pp")]
    defined = {metric for file in files for metric in definition.findall(file.read_text())}
    assert defined == {metric for metric in index if metric.startswith("tidemark_")}


def test_every_series_of_a_gpu_has_its_uuid_and_no_other_has_one(emitted):
    for metric, _, labels in emitted["linked"] + emitted["run"]:
        assert ("uuid" in labels) == labels.get("device", "").startswith("cuda:"), metric


def test_a_report_finds_the_series_of_a_device_that_has_a_uuid(prefix, tmp_path):
    recording = tmp_path / "run.tidemark"
    with running([prefix / "libexec/tidemark/fleet_workload", tmp_path], TIDEMARK_RECORD=str(recording)):
        pass
    report = json.loads(subprocess.check_output([prefix / "bin/tidemark", "report", recording, "--json"]))
    gpu = report["devices"][0]
    assert (gpu["device"], gpu["model"], gpu["total_bytes"]) == ("cuda:0", "made up, not a GPU", 16 << 30)


# The metrics whose series multiply: a pattern for their names, the labels by which they do, and the most combinations
# of those labels that one GPU can have. The first pattern that matches holds.
FAMILIES = [
    ("kernel_owner_", ["op", "scopes"], 512 + 1),
    ("kernel_(runs|seconds|max|bytes)", ["kind", "name"], 512 + 3),
    ("library_", ["kind", "library"], 5 * (MAX_NAMES + 1)),
    ("call", ["call"], 1024 + 1),
    ("op_(device|cop)", ["op"], MAX_NAMES + 1),
    ("workspace_", ["workspace"], MAX_NAMES + 1),
    ("cache_", ["cache"], MAX_NAMES + 1),
    ("cop|relocat|spill", ["direction", "kind", "size", "reason", "state"], 94),
    ("memory_|allocations|frees|remapped|ooms", ["kind"], 5),
]


@pytest.mark.parametrize("how", ["linked", "run"])
def test_a_process_with_every_name_at_its_bound_has_under_60000_series(emitted, how):
    series_by_family = defaultdict(Counter)
    others = 0
    for metric, _, labels in emitted[how]:
        if matches := [family for family in FAMILIES if re.match(f"tidemark_({family[0]})", metric)]:
            pattern, names, bound = matches[0]
            series_by_family[pattern, bound][tuple(map(labels.get, ["device", *names]))] += 1
        else:
            others += 1

    at_the_bounds = sum(bound * max(series.values()) for (_, bound), series in series_by_family.items())
    assert others + at_the_bounds < 60_000


def test_names_past_the_bound_share_one_series(emitted):
    names = {one.labels["workspace"] for one in emitted["linked"] if "workspace" in one.labels}
    assert names == {f"layer {number}" for number in range(MAX_NAMES)} | {"(too many names)"}
