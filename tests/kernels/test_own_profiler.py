"""A program's own profiler sees the same with Tidemark as without, and Tidemark says what it has missed."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

MIB = 1 << 20
HERE = Path(__file__).parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
PAUSED = "Tidemark traces no kernels meanwhile"


class Run:
    """One program to its end: alone, or under `tidemark run` with those options."""

    def __init__(self, prefix, recording, command, options, variables):
        self.tidemark, self.recording = prefix / "bin/tidemark", recording
        launcher = [] if options is None else [self.tidemark, "run", "--record", recording, *options, "--"]
        done = subprocess.run(
            [*launcher, *command], env=os.environ | variables, capture_output=True, text=True, timeout=90, check=False
        )
        assert done.returncode == 0, done.stderr
        self.seen, self.errors = json.loads(done.stdout), done.stderr

    def tool(self, *words):
        return subprocess.run([self.tidemark, *words, self.recording], capture_output=True, text=True, check=False)

    def report(self):
        return json.loads(self.tool("report", "--json").stdout)

    def runs_of(self, name):
        return sum(row["runs"] for row in self.report()["kernels"]["by_name"] if name in row["name"])


@pytest.fixture
def compare(prefix, tmp_path):
    """Runs a program alone and with each list of options, all at once. Its profiler must see the same in each."""

    def run_all(program, *option_lists, **variables):
        command = (
            [program] if isinstance(program, Path) else [sys.executable, "-B", HERE / "profiled_programs.py", program]
        )
        with ThreadPoolExecutor(len(option_lists) + 1) as pool:
            started = [
                pool.submit(Run, prefix, tmp_path / f"{index}.tidemark", command, options, variables)
                for index, options in enumerate([None, *option_lists])
            ]
        alone, *watched = (run.result() for run in started)
        assert [run.seen for run in watched] == [alone.seen] * len(watched)
        return watched

    return run_all


def real_cupti():
    """TIDEMARK_TEST_CUPTI names another version to try."""
    if chosen := os.environ.get("TIDEMARK_TEST_CUPTI"):
        return chosen
    found = [Path(folder) / "nvidia/cu13/lib/libcupti.so.13" for folder in sys.path] + [
        *TOOLKIT.rglob("libcupti.so.13")
    ]
    return next((path for path in found if path.exists()), None) or pytest.skip("there is no CUPTI")


@pytest.fixture(params=["fake", pytest.param("gpu", marks=pytest.mark.gpu)])
def libraries(request, prefix, tmp_path):
    """The variables with which a program finds the driver and CUPTI."""
    if request.param == "gpu":
        return {"PROFILERS_CUPTI": str(real_cupti())}
    shutil.copy(prefix / "libexec/tidemark/libfake_driver.so", tmp_path / "libcuda.so.1")
    return {
        "PROFILERS_CUPTI": str(prefix / "libexec/tidemark/libfake_activity.so"),
        "LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}",
    }


def ledger_of(run):
    found = run.report()
    return found["ledger_stopped"], found["allocations"], found["frees"], sum(row["bytes"] for row in found["held"])


def test_a_subscriber_gets_its_own_callbacks_and_the_ledger_misses_none(compare, libraries):
    for run in compare("callbacks", [], ["--kernels"], **libraries):
        assert run.seen[:2] == [[39, 1, 0], [[245, 0], [245, 1], [243, 0], [243, 1], [245, 0], [245, 1]]]
        assert ledger_of(run) == (False, 11, 8, 9 * MIB)
        assert run.errors.count("tidemark:") == 1, "the summary alone"


def test_kernel_tracing_gives_way_for_each_session_and_resumes(compare, libraries):
    plain, traced = compare("activity", [], ["--kernels"], **libraries)
    assert traced.seen == [*[[[1024, True], [2048, True]]] * 3, [[4096, True]]]
    assert PAUSED not in plain.errors
    assert traced.errors.count(PAUSED) == 1
    assert "left to the program's own profiler" in traced.errors
    assert "left to the program's own profiler, these figures fall short" in traced.tool("report").stdout
    kernels = traced.report()["kernels"]
    assert [(row["runs"], row["bytes"]) for row in kernels["by_name"]] == [(4, 4)]
    assert kernels["paused_seconds"] > 0


def test_the_ledger_and_the_tracer_outlast_a_teardown(compare, libraries):
    plain, traced = compare("teardown", [], ["--kernels"], **libraries)
    assert plain.seen == [[[1024, True]], [0, 0]] * 2
    assert ledger_of(plain) == ledger_of(traced) == (False, 5, 2, 9 * MIB)
    assert traced.runs_of("memset") == 2


def test_tracing_that_began_before_cuda_is_left_alone(compare, libraries):
    [run] = compare("tracing_before_cuda_starts", ["--kernels"], **libraries)
    assert run.seen == [1024]
    assert ledger_of(run) == (False, 1, 0, MIB)
    assert PAUSED in run.errors


def test_a_subscription_from_before_cuda_is_left_alone(compare, libraries):
    [run] = compare("subscribed_before_cuda_starts", ["--kernels"], **libraries)
    assert run.seen == [[243, 0], [243, 1]]
    assert "such as the program's own profiler, holds it" in run.errors
    assert run.tool("check", "--no-leaks").returncode == 1


@pytest.mark.parametrize(("program", "frees"), [("allowing_others", 2), ("allowing_others_before_cuda_starts", 1)])
def test_subscribers_that_allow_others(compare, libraries, program, frees):
    if b"cuptiActivityEnable_v2" not in Path(libraries["PROFILERS_CUPTI"]).read_bytes():
        pytest.skip("this CUPTI takes one subscriber")
    [run] = compare(program, ["--kernels"], **libraries)
    assert run.seen == [[245, 0], [245, 1]] * 2
    assert ledger_of(run) == (False, frees + 1, frees, MIB)


def test_another_copy_of_cupti_ends_the_ledger_with_no_false_leak(compare, libraries):
    for run in compare("own_copy", [], ["--kernels"], **libraries):
        assert run.seen == [39, 64, [[1024, True]]]
        assert run.errors.count("Tidemark gives way") == 1
        assert "the ledger stopped early" in run.errors
        found = run.report()
        assert (found["ledger_stopped"], found["leaks"], found["held"]) == (True, [], [])
        assert found["peak_live_bytes"] == 65 * MIB
        assert "Leaks: unknown" in run.tool("report").stdout
        verdict = run.tool("check", "--no-leaks", "--max-peak", "1GiB")
        assert (verdict.returncode, verdict.stdout.count("UNKNOWN")) == (1, 2)


def test_a_copy_that_would_be_refused_anyway_does_not_end_the_ledger(compare, libraries):
    [run] = compare("two_copies", [], **libraries)
    assert run.seen == 39
    assert ledger_of(run) == (False, 2, 0, 2 * MIB)


STATIC_PROFILER = """
#include <cstdio>
#include <cupti.h>
__global__ void nothing() {}
int launches = 0;
int main() {
  void* block = nullptr;
  cudaMalloc(&block, 1 << 20);
  CUpti_SubscriberHandle handle;
  cuptiSubscribe(&handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { ++launches; }, nullptr);
  cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  for (int i = 0; i < 20; ++i) nothing<<<1, 1>>>();
  cudaFree(block);
  std::printf("%d", launches / 2);
}
"""


@pytest.mark.gpu
def test_a_profiler_with_a_static_cupti(compare, tmp_path):
    archive = next(TOOLKIT.rglob("libcupti_static.a"), None) or pytest.skip("there is no static CUPTI")
    (tmp_path / "profiler.cu").write_text(STATIC_PROFILER)
    include = f"-I{archive.parents[1] / 'include'}"
    subprocess.run([TOOLKIT / "bin/nvcc", "-arch=native", include, "profiler.cu", archive], cwd=tmp_path, check=True)
    for run in compare(tmp_path / "a.out", [], ["--kernels"]):
        assert run.seen == 20
        assert run.report()["ledger_stopped"]


def require(package):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"{package} is not installed")


@pytest.mark.gpu
@pytest.mark.parametrize("teardown", ["0", "1"])
def test_torch_profiler(compare, teardown):
    require("torch")
    runs = compare("pytorch", [], ["--allocator"], ["--kernels"], TEARDOWN_CUPTI=teardown)
    assert runs[0].seen[:4] == [[20, 21, True]] * 3 + [[40, 42, True]]
    for run in runs:
        found = run.report()
        assert (found["ledger_stopped"], found["leaks"], found["unmatched_events"]) == (False, [], 0)
        assert 1024 * MIB <= found["peak_live_bytes"] < 1280 * MIB
    assert runs[2].runs_of("bitwise_not") == 8


@pytest.mark.gpu
def test_torch_profiler_in_a_program_that_traces_its_own_kernels(prefix, tmp_path):
    require("torch")
    variables = {
        "PYTHONPATH": str(prefix / "share/tidemark/python"),
        "TIDEMARK_RECORD": str(tmp_path / "run.tidemark"),
    }
    command = [sys.executable, "-B", HERE / "profiled_programs.py", "pytorch_linked_with_tidemark"]
    run = Run(prefix, tmp_path / "run.tidemark", command, None, variables)
    assert run.seen == [[20, 21, True]] * 3 + [[40, 42, True]] * 2
    assert run.runs_of("bitwise_not") == 8


@pytest.mark.gpu
def test_jax_profiler(compare):
    require("jax")
    plain, traced = compare("jax", [], ["--kernels"], XLA_PYTHON_CLIENT_MEM_FRACTION="0.02")
    assert [sum(session.values()) >= 20 for session in plain.seen] == [True, True]
    assert not plain.report()["ledger_stopped"]
    assert traced.runs_of("sin") >= 1
