"""PyTorch on Tidemark's memory.

An allocator is chosen once for a process, and PyTorch is slow to start. So the cases are in files of their own, each of
which gets a process, and all the processes here run at once.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.needs("torch")]

HERE = Path(__file__).resolve().parent
CASES = sorted(path.name for path in HERE.glob("torch_*_cases.py"))
OBSERVATIONS = re.findall(r"^def observe_(\w+)", (HERE / "observations.py").read_text(), re.MULTILINE)
STRATEGIES = ("fsdp2", "fsdp1", "ddp")

# What a program leaves behind must not trouble its exit.
UNEDITED = """
import threading, torch
kept = torch.ones(1 << 24, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    doubled = kept * 2
graph.replay()
threading.Thread(target=lambda held: threading.Event().wait(), args=[kept + 1], daemon=True).start()
import tidemark
print(tidemark.torch.is_installed(), doubled[0].item())
"""

# A library captures on a stream that PyTorch has never seen, while a request looks for another stream's memory.
FOREIGN_CAPTURE = """
import ctypes, torch, tidemark.torch
tidemark.torch.install()
torch.empty(1 << 28, device="cuda")
side = torch.cuda.Stream()
driver, stream, graph = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
non_blocking, relaxed = 1, 2
driver.cuStreamCreate(ctypes.byref(stream), non_blocking)
driver.cuStreamBeginCapture_v2(stream, relaxed)
with torch.cuda.stream(side):
    torch.empty(1 << 28, device="cuda")
print(driver.cuStreamEndCapture(stream, ctypes.byref(graph)))
torch.cuda.empty_cache()
print(torch.cuda.memory_reserved())
"""

# PyTorch frees the tensor very late in the exit, as the receiver had it when it was dropped.
SENDER = """
import torch
inbox = torch.multiprocessing.get_context("spawn").SimpleQueue()
inbox.put(torch.ones(1000, device="cuda"))
receiver = torch.multiprocessing.get_context("spawn").Process(target=inbox.get)
receiver.start()
receiver.join()
print(receiver.exitcode)
"""

# A launcher installs the allocator, and forks the worker that starts CUDA.
FORKED_WORKER = """
import multiprocessing, torch, tidemark.torch
tidemark.torch.install()

def work():
    torch.ones(1 << 24, device="cuda")
    torch.cuda.empty_cache()
    print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved())
    pinned = torch.empty(1 << 20, dtype=torch.uint8, pin_memory=True)
    print(tidemark.stats(kind="pinned").requested == pinned.nbytes, flush=True)

worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
print(worker.exitcode)
"""

FOREIGN_POOL = """
import ctypes, torch
from ctypes import c_int, c_size_t, c_void_p
driver = ctypes.CDLL("libcuda.so.1")

@ctypes.CFUNCTYPE(c_void_p, c_size_t, c_int, c_void_p)
def take(size, device, stream):
    address = c_void_p()
    driver.cuMemAlloc_v2(ctypes.byref(address), c_size_t(size))
    return address.value

functions = (ctypes.cast(each, c_void_p).value for each in (take, driver.cuMemFree_v2))
allocator = torch._C._cuda_customAllocator(*functions)
ours = torch.ones(64 << 20, dtype=torch.uint8, device="cuda")
pool = torch.cuda.MemPool(allocator)
with torch.cuda.use_mem_pool(pool):
    pooled = torch.ones(256 << 20, dtype=torch.uint8, device="cuda")
print(torch.cuda.memory_reserved() >> 20)
del pooled, pool
"""

TOO_LATE = """
import tidemark, torch
kept = torch.ones(8, device="cuda")
try:
    tidemark.torch.install()
except tidemark.InvalidInputError as error:
    print(error)
print(tidemark.torch.is_installed(), torch.cuda.memory_allocated())
"""

FRACTION = """
import tidemark, torch
tidemark.torch.install()
print(f"{torch.cuda.get_per_process_memory_fraction():.3f}", torch.cuda.memory_allocated(), tidemark.runtimes())
torch.cuda.set_per_process_memory_fraction(0.25)
torch.ones(1 << 20, device="cuda")
torch.cuda.set_per_process_memory_fraction(0.25)
print(f"{torch.cuda.get_per_process_memory_fraction():.3f}")
"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return tmp_path_factory.mktemp("unedited") / "run.tidemark"


@pytest.fixture(scope="module")
def output_of(prefix, recording):
    python = sys.executable
    with_package = os.environ | {"PYTHONPATH": str(prefix / "share/tidemark/python")}
    launcher = [prefix / "bin/tidemark", "run", "--allocator", "--record", recording, "--"]
    jobs = {
        **{name: ([python, "-m", "pytest", "-q", "--durations=3", HERE / name], with_package) for name in CASES},
        "example": ([python, prefix / "libexec/tidemark/examples/pytorch_training.py"], with_package),
        "forked worker": ([python, "-c", FORKED_WORKER], with_package),
        "too late": ([python, "-c", TOO_LATE], with_package),
        "fraction": ([python, "-c", FRACTION], with_package),
        "unedited": ([*launcher, python, "-c", UNEDITED], os.environ),
        "observations": ([python, HERE / "observations.py"], os.environ),
        "observations on Tidemark": ([*launcher[:3], "--", python, HERE / "observations.py"], os.environ),
        "foreign pool": ([*launcher[:4], recording.with_stem("pool"), "--", python, "-c", FOREIGN_POOL], os.environ),
        "foreign capture": ([python, "-c", FOREIGN_CAPTURE], with_package),
        "sender": ([*launcher[:3], "--", python, "-c", SENDER], os.environ),
        "sender on segments": (
            [*launcher[:3], "--", python, "-c", SENDER],
            os.environ | {"TIDEMARK_BACKING": "segments"},
        ),
    }
    for strategy in STRATEGIES:
        training = [python, HERE / "prefetched_training.py", strategy]
        jobs[strategy] = ([*training, "1"], os.environ)
        jobs[f"{strategy} on Tidemark"] = ([*launcher[:3], "--", *training, "10"], os.environ)
    with ThreadPoolExecutor(len(jobs)) as pool:
        running = {
            name: pool.submit(subprocess.run, command, env=variables, capture_output=True, text=True, timeout=150)
            for name, (command, variables) in jobs.items()
        }

        def wait_for(name):
            result = running[name].result()
            print(result.stdout, result.stderr)
            assert result.returncode == 0
            return result.stdout

        yield wait_for


@pytest.mark.parametrize("cases", CASES)
def test_cases(output_of, adopt_cases, cases):
    adopt_cases(output_of(cases))


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_a_program_observes_what_it_does_on_pytorchs_own_allocator(output_of, name):
    def observed(job):
        return json.loads(re.search(rf"^{name} (.*)$", output_of(job), re.MULTILINE)[1])

    assert observed("observations on Tidemark") == observed("observations")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_distributed_training_gives_the_weights_that_pytorchs_own_allocator_does(output_of, strategy):
    def digests(job):
        return re.findall(r"^[0-9a-f]{64}$", output_of(job), re.MULTILINE)

    (expected,) = digests(strategy)
    assert digests(f"{strategy} on Tidemark") == [expected] * 10


def test_another_librarys_capture_survives_a_miss(output_of):
    assert output_of("foreign capture").split() == ["0", "0"]


@pytest.mark.parametrize("job", ["sender", "sender on segments"])
def test_a_process_that_has_sent_a_tensor_exits_cleanly(output_of, job):
    assert output_of(job).startswith("0\n")


def test_a_worker_that_was_forked_before_cuda_started_has_the_whole_allocator(output_of):
    assert output_of("forked worker").splitlines() == ["0 0", "True", "0"]


def test_the_example_finds_a_batch_that_fits(output_of):
    printed = output_of("example")
    assert printed.startswith("A batch of 65,536 does not fit. CUDA out of memory.")
    assert "With batches of 32,768, the loss fell" in printed


def test_installing_too_late_is_refused_and_changes_nothing(output_of):
    refusal, state = output_of("too late").splitlines()
    assert refusal.startswith("PyTorch has started CUDA with its own allocator")
    assert state == "False 512"


def test_the_memory_fraction_becomes_the_limit(output_of):
    assert output_of("fraction") == "1.000 0 []\n0.250\n"


def report_of(prefix, recording):
    return json.loads(subprocess.check_output([prefix / "bin/tidemark", "report", "--json", recording]))


def test_a_pool_over_another_allocator_is_counted_once(output_of, prefix, recording):
    assert output_of("foreign pool").startswith("320\n")
    assert report_of(prefix, recording.with_stem("pool"))["peak_live_bytes"] == 320 << 20


def test_a_program_needs_no_edit_to_be_recorded(output_of, prefix, recording):
    assert output_of("unedited").startswith("True 2.0\n")
    report = report_of(prefix, recording)
    assert report["peak_live_bytes"] >= 128 << 20
    assert not report["truncated"]
