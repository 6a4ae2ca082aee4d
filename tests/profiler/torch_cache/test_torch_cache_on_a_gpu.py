"""Plain `tidemark run` against PyTorch's own accounts. PyTorch is slow to start, so all the programs run at once."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.needs("torch")]

MIB = 1 << 20
PROGRAMS = Path(__file__).with_name("cache_programs.py")
FIXED, EXPANDABLE = ({"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{on}"} for on in (False, True))
EVERYTHING = ("training", "streams", "graphs", "graph_trees", "fork_and_exit")
JOBS = {
    "fixed": (EVERYTHING, FIXED),
    "expandable": (EVERYTHING, EXPANDABLE),
    "fixed oom": (["out_of_memory"], FIXED),
    "expandable oom": (["out_of_memory"], EXPANDABLE),
    "async": (["uncached"], {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}),
    "no caching": (["uncached"], {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}),
}


@pytest.fixture(scope="module")
def outcome_of(prefix, tmp_path_factory):
    """Gives what a job printed, and the report on it."""
    tidemark, folder = prefix / "bin/tidemark", tmp_path_factory.mktemp("cache")

    def run(name):
        programs, variables = JOBS[name]
        recording = folder / f"{name}.tidemark"
        command = [tidemark, "run", "--record", recording, "--", sys.executable, PROGRAMS, *programs]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=150)
        assert result.returncode == 0, result.stderr
        assert "only through the driver" not in result.stderr
        return json.loads(result.stdout), json.loads(subprocess.check_output([tidemark, "report", "--json", recording]))

    with ThreadPoolExecutor(len(JOBS)) as pool:
        running = {name: pool.submit(run, name) for name in JOBS}
        yield lambda name: running[name].result()


def device_heaps(report, *, from_driver):
    return [heap for heap in report["heaps"] if heap["kind"] == "device" and heap["from_driver"] == from_driver]


@pytest.mark.parametrize("job", ["fixed", "expandable", "fixed oom", "expandable oom"])
def test_the_figures_are_pytorchs_own(outcome_of, job):
    printed, report = outcome_of(job)
    theirs, ours = ({moment: pair[side] for moment, pair in printed["pairs"].items()} for side in (0, 1))
    assert theirs
    assert ours == theirs
    [cache] = device_heaps(report, from_driver=False)
    assert cache["peak_live_bytes"] == printed["peak"]
    assert (report["unmatched_events"], report["truncated"]) == (0, False)
    assert report["leaks"] == [] or "oom" in job


def test_an_oom_has_its_line_and_says_whether_fragmentation_was_the_cause(outcome_of):
    _, report = outcome_of("fixed oom")
    fragmented, full = report["ooms"]
    assert (fragmented["bytes"], full["bytes"]) == (100 * MIB, 600 * MIB)
    assert (Path(full["file"]).name, full["function"]) == (PROGRAMS.name, "empty")
    for expected in ("fragmentation: ", "largest hole 64.0 MiB", "cached       512 MiB", "expandable_segments"):
        assert expected in fragmented["explanation"]
    assert "together exceed the limit" in full["explanation"]


def test_expandable_segments_survive_that_fragmentation(outcome_of):
    _, report = outcome_of("expandable oom")
    assert [oom["bytes"] for oom in report["ooms"]] == [600 * MIB]


@pytest.mark.parametrize("job", ["async", "no caching"])
def test_without_the_native_cache_the_ledger_has_the_tensors(outcome_of, job):
    size, report = outcome_of(job)
    assert device_heaps(report, from_driver=False) == []
    assert size <= report["peak_live_bytes"] < 2 * size
