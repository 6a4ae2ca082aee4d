"""Every rule and every query of the dashboard, against a real Prometheus that scrapes real processes.

Two serve their own metrics, and two are ranks of one `tidemark run`. One of each pair has every fault.

Three things need a GPU, and so have stand-ins. The ledger's metrics come from the real ledger, told of made-up driver
calls, and the kernels' from the real tracer on a fake CUPTI (see watched.hpp). dcgm-exporter is two lines of text.
"""

import json
import re
import shlex
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from fleet_prometheus import prometheus
from fleet_support import assert_eventually, launched, linked, serving
from requirements import require_tool

UUID = "GPU-00000000-0000-0000-0000-000000000001"
DCGM_LABELS = f'gpu="0",UUID="{UUID}",pci_bus_id="00000000:07:00.0",device="nvidia0",modelName="None",Hostname="node"'
DCGM = f"DCGM_FI_DEV_FB_USED{{{DCGM_LABELS}}} 4608\nDCGM_FI_DEV_GPU_UTIL{{{DCGM_LABELS}}} 5\n"

# Which of the workload's devices has each fault.
FAULTS = {
    "TidemarkSteadyGrowth": "host:0",
    "TidemarkHitRateFalling": "host:0",
    "TidemarkNearLimit": "host:1",
    "TidemarkOutOfMemory": "host:1",
    "TidemarkLocalityFaults": "host:1",
    "TidemarkSpillThrashing": "host:2",
    "TidemarkOverflow": "host:3",
    "TidemarkPageableCopies": "cuda:0",
}


def identity(alert):
    return tuple(alert.get(label) for label in ("alertname", "device", "instance", "rank"))


@pytest.fixture(scope="module")
def fleet(prefix, tmp_path_factory):
    require_tool("prometheus")
    folder = tmp_path_factory.mktemp("fleet")
    shipped = prefix / "share/tidemark/fleet"
    never, trigger = folder / "never", folder / "trigger"
    ranks = [shlex.join([str(prefix / "libexec/tidemark/fleet_workload"), str(file)]) for file in (never, trigger)]

    with ExitStack() as stack:
        healthy = stack.enter_context(linked(prefix, never))
        faulty = stack.enter_context(linked(prefix, trigger))
        run = stack.enter_context(launched(prefix, folder, *ranks))
        dcgm = stack.enter_context(serving(DCGM))
        server = stack.enter_context(prometheus(shipped, folder, [healthy, faulty, run], [dcgm]))

        def knows_each_process_in_health():
            assert (
                len(server.query('cache:tidemark_cache_hits:ratio_rate1h{device="host:0",cache="device_large"}')) == 4
            )

        alerts = {}

        def has_alerted_on_each_fault():
            for alert in server.api("alerts")["alerts"]:
                alerts[identity(alert["labels"])] = alert
            assert not expected - set(alerts)

        expected = {(*fault, *process) for fault in FAULTS.items() for process in [(faulty, None), (run, "1")]}
        assert_eventually(knows_each_process_in_health)
        trigger.touch()
        assert_eventually(has_alerted_on_each_fault)
        yield SimpleNamespace(
            server=server,
            expected=expected,
            alerts=alerts.values(),
            dashboard=json.loads((shipped / "dashboard.json").read_text()),
            healthy=healthy,
            faulty=faulty,
            run=run,
        )


def filled_in(query, **chosen):
    """What Grafana would send. A variable that is not chosen is at All."""
    values = dict.fromkeys(["job", "instance", "rank", "device"], ".*") | {"__rate_interval": "3s"} | chosen
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)


def queries_of(dashboard):
    return [(panel["title"], target) for panel in dashboard["panels"] for target in panel.get("targets", [])]


def assert_has_data(server, query):
    """Returns the labels of its series, of which one at least must be above 0."""

    def check():
        found = server.query(query)
        assert any(value > 0 for _, value in found), query
        return [labels for labels, _ in found]

    return assert_eventually(check)


def test_each_alert_names_its_process_and_device_and_says_what_to_do(fleet):
    assert len(fleet.alerts) == 2 * len(FAULTS)
    for alert in fleet.alerts:
        labels, summary = alert["labels"], alert["annotations"]["summary"]
        assert summary.startswith(f"{fleet.run} rank 1 " if "rank" in labels else f"{fleet.faulty} ")
        assert labels["device"] in summary
        assert not re.search(r"[<{]|  ", summary)
        assert alert["annotations"]["description"]
        assert labels["severity"] in ("warning", "critical")


def test_only_the_faults_have_ever_alerted(fleet):
    assert {identity(alert) for alert, _ in fleet.server.query("last_over_time(ALERTS[1h])")} == fleet.expected


def test_every_rule_has_data_for_a_linked_program_and_for_a_rank(fleet):
    rules = fleet.server.rules()
    assert {rule["name"] for rule in rules if rule["type"] == "alerting"} == set(FAULTS)
    for rule in rules:
        name = rule["name"]
        assert rule["health"] == "ok", rule
        if rule["type"] == "recording" and not name.startswith("gpu:"):
            assert_has_data(fleet.server, f'{name}{{instance="{fleet.faulty}"}}')
            assert_has_data(fleet.server, f'{name}{{instance="{fleet.run}",rank="1"}}')


def test_all_the_processes_on_a_gpu_join_with_dcgm(fleet):
    def joins():
        found = {
            labels["__name__"]: value for labels, value in fleet.server.query(f'{{__name__=~"gpu:.+",uuid="{UUID}"}}')
        }
        assert found == {
            "gpu:tidemark_memory_reserved_bytes:sum": 4 << 30,
            "gpu:dcgm_memory_used_bytes:max": 4608 << 20,
            "gpu:dcgm_utilization:ratio": 0.05,
            "gpu:tidemark_memory_unseen_bytes:sum": 512 << 20,
        }

    assert_eventually(joins)


def test_the_manuals_queries_have_data(fleet):
    examples = re.search(r"```promql\n(.+?)```", Path(__file__).with_name("metrics.md").read_text(), re.DOTALL)[1]
    for query in examples.splitlines()[1::2]:  # each has a comment above it
        assert_has_data(fleet.server, query)


@pytest.mark.parametrize("choice", ["all", "linked", "rank"])
def test_every_query_of_the_dashboard_has_data(fleet, choice):
    chosen = {"all": {}, "linked": {"instance": fleet.faulty}, "rank": {"instance": fleet.run, "rank": "1"}}[choice]
    has_cupti = fleet.server.query('last_over_time(tidemark_build_info{cuda="on"}[1m])')
    for title, target in queries_of(fleet.dashboard):
        if "tidemark_kernel" in target["expr"] and not has_cupti:
            continue
        # A linked program has no rank, and a kernel need not belong to an op.
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) - {"rank", "op"}
        for labels in assert_has_data(fleet.server, filled_in(target["expr"], **chosen)):
            assert legend <= set(labels), title


@pytest.mark.parametrize("variable", ["job", "instance", "rank", "device"])
def test_every_query_of_the_dashboard_heeds_the_variables(fleet, variable):
    for title, target in queries_of(fleet.dashboard):
        if variable != "device" or "tidemark_call" not in target["expr"]:  # calls have no device
            assert not fleet.server.query(filled_in(target["expr"], **{variable: "nothing"})), title


def test_the_dashboard_counts_each_process_once(fleet):
    query = dict(queries_of(fleet.dashboard))["Processes"]["expr"]

    def counts():
        assert fleet.server.query(filled_in(query)) == [({}, 4)]
        assert fleet.server.query(filled_in(query, instance=fleet.run)) == [({}, 2)]

    assert_eventually(counts)


def test_the_dashboards_variables_offer_what_there_is(fleet):
    offered = {}
    for variable in fleet.dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", filled_in(variable["query"])).groups()
        offered[variable["name"]] = set(fleet.server.api(f"label/{label}/values", **{"match[]": selector}))
        assert variable["allValue"] == ".*"  # which, unlike a list of the ranks, takes in processes that have none
    assert offered == {
        "job": {"tidemark"},
        "instance": {fleet.healthy, fleet.faulty, fleet.run},
        "rank": {"0", "1"},
        "device": {"host:0", "host:1", "host:2", "host:3", "cuda:0"},
    }
