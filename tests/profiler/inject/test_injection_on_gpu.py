"""The ledger under the real driver."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from inject_support import MIB, Scrape, by_site, report, tidemark, watched
from requirements import is_installed, require_package

pytestmark = pytest.mark.gpu

EVERY_API = "inject_every_api"
PYTORCH_MODES = {"default": "", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}


@pytest.fixture(scope="module")
def every_api(prefix, tmp_path_factory):
    """The program's steps, each with what it expects and a scrape from then; and the report on it."""
    recording = tmp_path_factory.mktemp("every_api") / "run.tidemark"
    environment = watched(prefix, recording)
    steps = {}
    with subprocess.Popen(
        prefix / "libexec/tidemark" / EVERY_API,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        for line in process.stdout:
            name, *figures = line.split(",")
            steps[name] = ([int(figure) for figure in figures], Scrape(environment))
            print(file=process.stdin, flush=True)
    assert process.returncode == 0
    return steps, report(prefix, recording)


def test_every_allocation_api_is_accounted_to_the_byte(every_api):
    steps, found = every_api
    seen = {}
    for name, (_, metrics) in steps.items():
        seen[name] = [metrics.sum("memory_bytes", kind="device", state="requested")] + [
            metrics.sum("library_bytes", kind=kind, library=EVERY_API) or 0
            for kind in ("device", "pinned", "write_combined", "managed")
        ]
    assert seen == {name: expected for name, (expected, _) in steps.items()}
    assert (found["unmatched_events"], found["dropped_events"], found["truncated"]) == (0, 0, False)


def test_copies_are_told_apart(every_api):
    _, found = every_api
    assert {(row["direction"], row["kind"], row["size"]): (row["copies"], row["bytes"]) for row in found["copies"]} == {
        ("upload", "pinned", "medium"): (1, 100_000),
        ("upload", "pageable", "small"): (2, 1200),
        ("download", "pinned", "small"): (1, 3000),
        ("download", "pageable", "small"): (1, 700),
        ("device", "device", "small"): (1, 40),
    }
    assert [(row["label"], row["unusable"]) for row in found["locality"]] == [(EVERY_API, 1)] * 3, "three call sites"


def test_an_oom_and_a_leak_outlast_the_runtimes_exit(every_api):
    _, found = every_api
    [refusal] = found["ooms"]
    assert "the request is larger than the device" in refusal["explanation"]
    assert by_site(found["leaks"], "bytes") == {(EVERY_API, "history"): 60 * MIB}
    assert by_site(found["held"], "bytes") == {(EVERY_API, ""): 5 * MIB}


def test_the_categories_sum_to_the_drivers_figure(every_api):
    steps, _ = every_api
    for _, metrics in steps.values():
        assert metrics.sum("device_memory_bytes") == metrics.sum("device_capacity_bytes")
    start, handle, reset = (steps[name][1] for name in ("arrays freed", "handle", "reset"))
    if start.sum("device_process_bytes") is None:
        assert start.sum("device_unattributed_bytes") is None
        pytest.skip("NVML cannot tell this process from the others on the device")
    assert start.sum("device_unattributed_bytes") == start.sum("device_process_bytes") > 0
    assert handle.sum("device_unattributed_bytes") == handle.sum("device_process_bytes") - 4 * MIB
    assert reset.sum("device_process_bytes") == 0, "reading the metrics has made no context"


def test_a_program_that_links_tidemark_is_counted_once(prefix, tmp_path):
    example = prefix / "libexec/tidemark/planted_faults_example"
    alone, both = tmp_path / "alone.tidemark", tmp_path / "both.tidemark"
    subprocess.run(example, env=os.environ | {"TIDEMARK_RECORD": str(alone)}, check=True, timeout=60)
    subprocess.run(example, env=watched(prefix, both), check=True, timeout=60)
    expected, found = report(prefix, alone), report(prefix, both)
    assert found["device"] == "cuda:0"
    for figure in ("peak_live_bytes", "allocations", "frees", "leaked_bytes", "oom_count", "locality"):
        assert found[figure] == expected[figure]
    # The evidence has times in it.
    assert [leak | {"growth": None} for leak in found["leaks"]] == [
        leak | {"growth": None} for leak in expected["leaks"]
    ]
    assert (found["libraries"], found["copies"]) == ([], [])


class Run:
    def __init__(self, program, environment, launcher=()):
        command = [*launcher, sys.executable, "-B", Path(__file__).with_name("inject_programs.py"), program]
        self.process = subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.recording = environment.get("TIDEMARK_RECORD")

    def wait(self):
        self.out, self.err = self.process.communicate(timeout=120)

    def output(self):
        assert self.process.returncode == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="module")
def runs(prefix, tmp_path_factory):
    """All at once, as most of their time goes on starting."""
    folder = tmp_path_factory.mktemp("frameworks")
    started, packages = {}, {}

    def start(package, name, program, plain_too, with_hook=False, **variables):
        packages[name] = package
        if not is_installed(package):
            return
        started[name] = Run(program, watched(prefix, folder / f"{name}.tidemark", with_hook) | variables)
        if plain_too:
            started[f"{name} plain"] = Run(program, os.environ | variables)

    for mode, setting in PYTORCH_MODES.items():
        start("torch", mode, "pytorch", True, PYTORCH_CUDA_ALLOC_CONF=setting)
    start("torch", "faults", "pytorch_with_faults", False, with_hook=True)
    start("torch", "taken", "cupti_taken", False)
    start("cupy", "cupy", "cupy", True, with_hook=True)
    start("jax", "jax", "jax", True, with_hook=True, XLA_PYTHON_CLIENT_MEM_FRACTION="0.02")
    packages["allocator"] = "torch"
    if is_installed("torch"):
        environment = os.environ | {"TIDEMARK_RECORD": str(folder / "allocator.tidemark")}
        launcher = [prefix / "bin/tidemark", "run", "--allocator", "--"]
        started["allocator"] = Run("pytorch_with_a_large_tensor", environment, launcher)
    for run in started.values():
        run.wait()

    def run_named(name):
        require_package(packages[name.removesuffix(" plain")])
        return started[name]

    return run_named


@pytest.mark.parametrize("name", [*PYTORCH_MODES, "cupy", "jax"])
def test_a_framework_is_unchanged_and_its_pool_matches(prefix, runs, name):
    output = runs(name).output()
    assert output["result"] == runs(f"{name} plain").output()["result"]
    assert "tidemark:" not in runs(name).err
    its_own, ours = zip(*output["figures"], strict=True)
    assert ours == its_own
    assert max(ours) > 0
    found = report(prefix, runs(name).recording)
    assert (found["leaks"], found["unmatched_events"], found["truncated"]) == ([], 0, False)
    assert "Look here first" not in tidemark(prefix, "report", runs(name).recording).stdout


def test_planted_faults_in_pytorch_are_named(prefix, runs):
    runs("faults").output()
    found = report(prefix, runs("faults").recording)
    assert by_site(found["leaks"], "bytes") == {("", "history"): 40 * 128 * MIB}
    worst = found["locality"][0]
    assert (worst["label"], worst["scopes"], worst["unusable"]) == ("libtorch_cuda", "load", 40)
    assert (worst["source"], worst["verdicts"]) == ("pageable.cuda()", {"repeated_pageable_copy": 40})


def test_pytorch_on_tidemarks_allocator_is_counted_once(prefix, runs):
    output = runs("allocator").output()
    assert output["installed"]
    large = output["bytes"]  # far more than all else that the program has
    found = report(prefix, runs("allocator").recording)
    assert large <= found["peak_live_bytes"] < 2 * large
    heaps = [heap for heap in found["heaps"] if heap["kind"] == "device"]
    assert [heap["from_driver"] for heap in heaps if heap["peak_reserved_bytes"] >= large] == [False]

    libraries = {row["library"] for row in found["libraries"] if row["kind"] == "device"}
    assert "libcublas" in libraries, "the ledger still has what other libraries take"
    assert not [name for name in libraries if name.startswith(("libtidemark", "libc10"))]
    assert (found["unmatched_events"], found["truncated"]) == (0, False)


def test_a_program_is_watched_while_something_else_holds_cupti(prefix, runs):
    assert runs("taken").output()["result"] == 45
    assert "tidemark:" not in runs("taken").err
    assert report(prefix, runs("taken").recording)["peak_live_bytes"] > 0


@pytest.mark.skipif(shutil.which("compute-sanitizer") is None, reason="compute-sanitizer is not installed")
def test_a_program_is_watched_under_compute_sanitizer(prefix, tmp_path):
    command = ["compute-sanitizer", prefix / "libexec/tidemark" / EVERY_API]
    environment = watched(prefix, tmp_path / "run.tidemark")
    outcome = subprocess.run(
        command, env=environment, input="", capture_output=True, text=True, timeout=60, check=False
    )
    if "Device not supported" in outcome.stdout:
        pytest.skip("compute-sanitizer does not support this device")
    assert "\nreset," in outcome.stdout
    assert outcome.stderr == ""
    assert report(prefix, tmp_path / "run.tidemark")["peak_live_bytes"] >= 65 * MIB
