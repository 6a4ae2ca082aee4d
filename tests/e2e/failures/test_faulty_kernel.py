"""A kernel's fault spoils CUDA for its whole process, so each case has one of its own."""

import json
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.gpu

UNUSABLE = "cuda:0 is unusable, as earlier work on it has failed"

UNDER_PYTORCH = """
import torch
side = torch.cuda.Stream()
kept = [torch.ones(1 << 20, device="cuda") for _ in range(100)]
for tensor in kept:
    tensor.record_stream(side)
at_exit = kept.pop()
torch.cuda.synchronize()

class Nowhere:
    __cuda_array_interface__ = dict(shape=(1 << 40,), typestr="<f4", data=(at_exit.data_ptr(), False), version=3)

def attempt(name, action):
    try:
        action()
        print(f"{name}: done")
    except RuntimeError as error:
        print(f"{name}: {str(error).splitlines()[0]}")

torch.as_tensor(Nowhere(), device="cuda")[-1].fill_(1)
attempt("synchronize", torch.cuda.synchronize)
attempt("allocate", lambda: torch.empty(1 << 30, device="cuda"))
attempt("free", kept.clear)
attempt("empty_cache", torch.cuda.empty_cache)
attempt("memory_allocated", torch.cuda.memory_allocated)
"""


@pytest.fixture
def survive(prefix, tmp_path):
    """Runs a command that is recorded, and returns how each of its calls ended."""
    recording = tmp_path / "run.tidemark"

    def run(*command):
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        print(result.stdout, result.stderr)
        assert result.returncode == 0
        # The summary of `tidemark run` starts with the process's name.
        (message,) = re.findall(r"^tidemark: (?!.*\(process ).*", result.stderr, re.MULTILINE)
        assert "cuda:0 is unusable until the process ends" in message
        assert "CUDA_ERROR_ILLEGAL_ADDRESS" in message

        report = json.loads(subprocess.check_output([prefix / "bin/tidemark", "report", "--json", recording]))
        assert not report["truncated"]
        assert not report["damaged"]
        assert report["peak_live_bytes"] >= 400 << 20
        return dict(line.split(": ", 1) for line in result.stdout.splitlines())

    return run


@pytest.fixture
def recorded(tmp_path):
    return ["env", f"TIDEMARK_RECORD={tmp_path / 'run.tidemark'}"]


@pytest.fixture
def watched(prefix, tmp_path):
    return [prefix / "bin/tidemark", "run", "--record", tmp_path / "run.tidemark"]


@pytest.mark.parametrize("first", ["synchronize", "free"])
def test_later_calls_say_why_they_fail(survive, recorded, prefix, first):
    ends = survive(*recorded, prefix / "libexec/tidemark/faulty_kernel", first)
    for call in ("synchronize", "make_stream", "read what the device had", "read it again", "trim"):
        assert ends[call].startswith(UNUSABLE)
    # The driver still makes and maps pages.
    assert all(ends[call].startswith((UNUSABLE, "done")) for call in ("allocate", "workspace"))
    assert "done" not in (ends["gemm"], ends["add"])
    assert ends["read what the host has"] == "7, done"
    assert ends["free"] == ends["validate"] == "done"
    assert ends["scrape"] == "true, done"


def test_an_op_that_meets_it_first_fails(survive, recorded, prefix):
    assert survive(*recorded, prefix / "libexec/tidemark/faulty_kernel", "op")["gemm"] != "done"


def test_a_watched_program_that_never_notices_is_told_as_it_ends(survive, watched, prefix):
    assert survive(*watched, "--", prefix / "libexec/tidemark/faulty_kernel", "exit") == {}


@pytest.mark.needs("torch")
def test_under_pytorch(survive, watched):
    ends = survive(*watched, "--allocator", "--", sys.executable, "-c", UNDER_PYTORCH)
    assert "illegal memory access" in ends["synchronize"]
    assert ends["allocate"].startswith((UNUSABLE, "done"))
    assert ends["empty_cache"].startswith(UNUSABLE)
    assert ends["free"] == ends["memory_allocated"] == "done"
