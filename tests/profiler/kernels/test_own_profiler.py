"""A program's own profiler sees the same with Tidemark as without, and Tidemark says what it has missed."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from requirements import is_installed

MIB = 1 << 20
HERE = Path(__file__).parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
PAUSED = "Tidemark traces no kernels meanwhile"
PROFILED = [sys.executable, "-B", HERE / "profiled_programs.py"]
# Those that use CUPTI directly, each with the lists of options to try.
CUPTI_PROGRAMS = {
    "callbacks": [[], ["--kernels"]],
    "one_callback_after_a_domain": [["--kernels"]],
    "activity": [[], ["--kernels"]],
    "teardown": [[], ["--kernels"]],
    "tracing_before_cuda_starts": [["--kernels"]],
    "subscribed_before_cuda_starts": [["--kernels"]],
    "own_copy": [[], ["--kernels"]],
    "two_copies": [["--kernels"]],
    "allowing_others": [["--kernels"]],
    "allowing_others_before_cuda_starts": [["--kernels"]],
}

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


class Run:
    """One program to its end: alone, or under `tidemark run` with those options."""

    def __init__(self, prefix, recording, command, options, variables):
        self.tidemark, self.recording = prefix / "bin/tidemark", recording
        launcher = [] if options is None else [self.tidemark, "run", "--record", recording, *options, "--"]
        done = subprocess.run(
            [*launcher, *command], env=os.environ | variables, capture_output=True, text=True, timeout=150, check=False
        )
        assert done.returncode == 0, done.stderr
        self.seen, self.errors = json.loads(done.stdout), done.stderr

    def tool(self, *words):
        return subprocess.run([self.tidemark, *words, self.recording], capture_output=True, text=True, check=False)

    def report(self):
        return json.loads(self.tool("report", "--json").stdout)

    def runs_of(self, name):
        return sum(row["runs"] for row in self.report()["kernels"]["by_name"] if name in row["name"])


class Comparisons:
    """Programs that all run side by side, as CUDA and the frameworks are slow to start."""

    def __init__(self, prefix, folders, pool):
        self.prefix, self.folders, self.pool = prefix, folders, pool
        self.started = {}

    def start(self, name, command, option_lists, variables):
        """Starts the command alone, and with each list of options."""
        folder = self.folders.mktemp("runs")
        self.started[name] = [
            self.pool.submit(Run, self.prefix, folder / f"{index}.tidemark", command, options, variables)
            for index, options in enumerate([None, *option_lists])
        ]

    def start_cupti_programs(self, variables):
        has_one_subscriber = b"cuptiActivityEnable_v2" not in Path(variables["PROFILERS_CUPTI"]).read_bytes()
        for name, option_lists in CUPTI_PROGRAMS.items():
            if not (has_one_subscriber and name.startswith("allowing_others")):
                self.start(name, [*PROFILED, name], option_lists, variables)

    def runs(self, name):
        if name not in self.started:
            pytest.skip(f"{name} needs a CUPTI that is not installed")
        return [run.result() for run in self.started[name]]

    def __call__(self, name):
        """The runs under Tidemark. The program's profiler must have seen the same in each as it did alone."""
        alone, *watched = self.runs(name)
        assert [run.seen for run in watched] == [alone.seen] * len(watched)
        return watched


@pytest.fixture(scope="module")
def pool():
    with ThreadPoolExecutor(max(os.cpu_count(), 4)) as workers:
        yield workers
        workers.shutdown(cancel_futures=True)


@pytest.fixture(scope="module")
def on_fake(prefix, tmp_path_factory, pool):
    folder = tmp_path_factory.mktemp("driver")
    shutil.copy(prefix / "libexec/tidemark/libfake_driver.so", folder / "libcuda.so.1")
    comparisons = Comparisons(prefix, tmp_path_factory, pool)
    comparisons.start_cupti_programs(
        {
            "PROFILERS_CUPTI": str(prefix / "libexec/tidemark/libfake_activity.so"),
            "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}",
        }
    )
    return comparisons


def real_cupti():
    """TIDEMARK_TEST_CUPTI names another version to try."""
    found = [Path(folder) / "nvidia/cu13/lib/libcupti.so.13" for folder in sys.path]
    found += TOOLKIT.rglob("libcupti.so.13")
    return os.environ.get("TIDEMARK_TEST_CUPTI") or next((path for path in found if path.exists()), None)


@pytest.fixture(scope="module")
def on_gpu(prefix, tmp_path_factory, pool):
    """The slowest start first."""
    comparisons, folder = Comparisons(prefix, tmp_path_factory, pool), tmp_path_factory.mktemp("gpu")
    if is_installed("torch"):
        for teardown in "01":
            option_lists = [[], ["--allocator"], ["--kernels"]]
            comparisons.start(f"pytorch {teardown}", [*PROFILED, "pytorch"], option_lists, {"TEARDOWN_CUPTI": teardown})
        recording, command = folder / "linked.tidemark", [*PROFILED, "pytorch_linked_with_tidemark"]
        variables = {"PYTHONPATH": str(prefix / "share/tidemark/python"), "TIDEMARK_RECORD": str(recording)}
        comparisons.started["linked pytorch"] = [pool.submit(Run, prefix, recording, command, None, variables)]
    if is_installed("jax"):
        comparisons.start("jax", [*PROFILED, "jax"], [[], ["--kernels"]], {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.02"})
    if cupti := real_cupti():
        comparisons.start_cupti_programs({"PROFILERS_CUPTI": str(cupti)})
    if archive := next(TOOLKIT.rglob("libcupti_static.a"), None):
        (folder / "profiler.cu").write_text(STATIC_PROFILER)
        include = f"-I{archive.parents[1] / 'include'}"
        subprocess.run([TOOLKIT / "bin/nvcc", "-arch=native", include, "profiler.cu", archive], cwd=folder, check=True)
        comparisons.start("static", [folder / "a.out"], [[], ["--kernels"]], {})
    return comparisons


@pytest.fixture(params=["fake", pytest.param("gpu", marks=pytest.mark.gpu)])
def compare(request):
    return request.getfixturevalue(f"on_{request.param}")


def ledger_of(run):
    found = run.report()
    return found["ledger_stopped"], found["allocations"], found["frees"], sum(row["bytes"] for row in found["held"])


def test_a_subscriber_gets_its_own_callbacks_and_the_ledger_misses_none(compare):
    for run in compare("callbacks"):
        assert run.seen[:2] == [[39, 1, 0], [[245, 0], [245, 1], [243, 0], [243, 1], [245, 0], [245, 1]]]
        assert ledger_of(run) == (False, 11, 8, 9 * MIB)
        assert run.errors.count("tidemark:") == 1, "the summary alone"


def test_disabling_a_domain_leaves_the_tracers_callbacks_on(compare):
    [run] = compare("one_callback_after_a_domain")
    assert run.seen == [0, 1]


def test_kernel_tracing_gives_way_for_each_session_and_resumes(compare):
    plain, traced = compare("activity")
    assert traced.seen == [*[[[1024, True], [2048, True]]] * 3, [[4096, True]]]
    assert PAUSED not in plain.errors
    assert traced.errors.count(PAUSED) == 1
    assert "left to the program's own profiler" in traced.errors
    assert "left to the program's own profiler, these figures fall short" in traced.tool("report").stdout
    kernels = traced.report()["kernels"]
    assert [(row["runs"], row["bytes"]) for row in kernels["by_name"]] == [(4, 4)]
    assert kernels["paused_seconds"] > 0


def test_the_ledger_and_the_tracer_outlast_a_teardown(compare):
    plain, traced = compare("teardown")
    assert plain.seen == [[[1024, True]], [0, 0]] * 2
    assert ledger_of(plain) == ledger_of(traced) == (False, 5, 2, 9 * MIB)
    assert traced.runs_of("memset") == 2


def test_tracing_that_began_before_cuda_is_left_alone(compare):
    [run] = compare("tracing_before_cuda_starts")
    assert run.seen == [1024]
    assert ledger_of(run) == (False, 1, 0, MIB)
    assert PAUSED in run.errors


def test_a_subscription_from_before_cuda_is_left_alone(compare):
    [run] = compare("subscribed_before_cuda_starts")
    assert run.seen == [[243, 0], [243, 1]]
    assert "such as the program's own profiler, holds it" in run.errors
    assert ledger_of(run) == (False, 1, 0, MIB)


@pytest.mark.parametrize(("program", "frees"), [("allowing_others", 2), ("allowing_others_before_cuda_starts", 1)])
def test_subscribers_that_allow_others(compare, program, frees):
    [run] = compare(program)
    assert run.seen == [[245, 0], [245, 1]] * 2
    assert ledger_of(run) == (False, frees + 1, frees, MIB)


def test_another_copy_of_cupti_ends_the_tracing_and_not_the_ledger(compare):
    plain, traced = compare("own_copy")
    assert plain.seen == [39, 64, [[1024, True]]]
    assert [run.errors.count("Tidemark gives way") for run in (plain, traced)] == [0, 1]
    assert ledger_of(plain) == ledger_of(traced) == (False, 33, 32, MIB)


def test_a_copy_that_would_be_refused_anyway_does_not_end_the_tracing(compare):
    [run] = compare("two_copies")
    assert run.seen == 39
    assert "gives way" not in run.errors
    assert ledger_of(run) == (False, 2, 0, 2 * MIB)


@pytest.mark.gpu
def test_a_profiler_with_a_static_cupti(on_gpu):
    for run in on_gpu("static"):
        assert run.seen == 20
        assert ledger_of(run) == (False, 1, 1, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("teardown", ["0", "1"])
@pytest.mark.needs("torch")
def test_torch_profiler(on_gpu, teardown):
    runs = on_gpu(f"pytorch {teardown}")
    assert runs[0].seen[:4] == [[20, 21, True]] * 3 + [[40, 42, True]]
    for run in runs:
        found = run.report()
        assert (found["ledger_stopped"], found["leaks"], found["unmatched_events"]) == (False, [], 0)
        assert 1024 * MIB <= found["peak_live_bytes"] < 1280 * MIB
    assert runs[2].runs_of("bitwise_not") == 8


@pytest.mark.gpu
@pytest.mark.needs("torch")
def test_torch_profiler_in_a_program_that_traces_its_own_kernels(on_gpu):
    [run] = on_gpu.runs("linked pytorch")
    assert run.seen == [[20, 21, True]] * 3 + [[40, 42, True]] * 2
    assert run.runs_of("bitwise_not") == 8


@pytest.mark.gpu
@pytest.mark.needs("jax")
def test_jax_profiler(on_gpu):
    plain, traced = on_gpu("jax")
    assert [sum(session.values()) >= 20 for session in plain.seen] == [True, True]
    assert not plain.report()["ledger_stopped"]
    assert traced.runs_of("sin") >= 1
