"""Attaching to PyTorch's allocator with no GPU: to a stand-in, and to the real libraries if they are installed."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

MIB = 1 << 20
PRELUDE = """\
import os, threading, tidemark, torch_stand_in as torch
from tidemark import _watch
MIB = 1 << 20
_watch.start_part("torch_cache")
"""
FALLBACK = "is seen only through the driver, without its tensors: "


@pytest.fixture
def python(prefix, tmp_path):
    def run(source, prelude=PRELUDE, **variables):
        program = tmp_path / "program.py"
        program.write_text(prelude + textwrap.dedent(source))
        path = os.pathsep.join(map(str, [prefix / "share/tidemark/python", Path(__file__).parent]))
        environment = os.environ | {"PYTHONPATH": path} | variables
        result = subprocess.run(
            [sys.executable, program], env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == 0, result.stderr
        return result.stdout, result.stderr

    return run


def test_tensors_and_ooms_are_recorded_with_their_lines(python, prefix, tmp_path):
    printed = python(
        """\
        profiler = tidemark.Profiler(record="run.tidemark")
        print(torch.library.is_tracked())
        torch.cuda.init()
        torch.trace(torch.SEGMENT_ALLOC, 1, 1 << 40, 20 * MIB)
        torch.trace(torch.ALLOC, 1, 1 << 40, 12 * MIB)
        torch.trace(torch.OOM, 1, 0, 10 * MIB)
        torch.library.observe_oom(1, 10 * MIB, 24 * MIB, 1 << 30)
        os._exit(0)
    """,
        PYTHONUNBUFFERED="1",
    )
    assert printed == ("False\n", "")
    report = json.loads(
        subprocess.check_output([prefix / "bin/tidemark", "report", "--json", tmp_path / "run.tidemark"])
    )
    [peak], [oom] = report["peaks"], report["ooms"]
    [owner] = peak["owners"]
    assert (peak["device"], owner["bytes"], Path(owner["file"]).name, owner["line"]) == (
        "cuda:1",
        12 * MIB,
        "program.py",
        9,
    )
    assert (oom["bytes"], oom["line"]) == (10 * MIB, 10)
    assert "fragmentation" in oom["explanation"]
    assert "24.0 MiB, set by per_process_memory_fraction" in oom["explanation"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("torch.__version__ = '2.99.0'", "only the releases 2.8 to 2."),
        ("torch.__version__ = '2.12.0'", "this build's attachOutOfMemoryObserver is not where the release has it"),
        ("torch.library.plug_in()", "its allocator is not the native one"),
        ("del torch._C._cuda_memoryStats", "_cuda_memoryStats"),
    ],
)
def test_a_pytorch_that_is_not_as_checked_is_left_to_the_ledger(python, change, reason):
    out, err = python(f"{change}; torch.cuda.init(); print(torch.library.is_tracked())")
    [notice] = err.splitlines()
    assert out == "False\n"
    assert reason in notice.partition(FALLBACK)[2]


@pytest.mark.parametrize(
    "change",
    [
        "torch.backend = 'cudaMallocAsync'",
        "torch.backend = 'pluggable'",
        "os.environ['PYTORCH_NO_CUDA_MEMORY_CACHING'] = '1'",
    ],
)
def test_without_the_native_cache_it_stays_out_in_silence(python, change):
    assert python(f"{change}; torch.cuda.init(); print(torch.library.is_tracked())") == ("False\n", "")


def test_memory_from_before_the_watching_is_mentioned(python):
    out, err = python("torch.reserved = MIB; torch.cuda.init(); print(torch.library.is_tracked())")
    assert out == "True\n"
    assert "had memory before it was watched" in err


def test_a_forked_child_frees_tensors_while_its_parent_is_scraped(python):
    printed = python(
        """
        import signal
        torch.cuda.init()
        torch.trace(torch.SEGMENT_ALLOC, 0, 1 << 40, 20 * MIB)
        for block in range(20_000):
            torch.trace(torch.ALLOC, 0, (1 << 40) + 512 * block, 512)
        done = threading.Event()
        scraper = threading.Thread(target=lambda: [tidemark.metrics_text() for _ in iter(done.is_set, True)])
        scraper.start()
        statuses = set()
        for _ in range(40):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                torch.trace(torch.FREE_REQUESTED, 0, 1 << 40, 512)
                os._exit(0)
            statuses.add(os.waitpid(child, 0)[1])
        done.set()
        print(statuses)
        """,
        PYTHONWARNINGS="ignore",
    )
    assert printed == ("{0}\n", "")


@pytest.mark.needs("torch")
def test_the_installed_pytorch_is_accepted(python):
    source = """
        import torch
        from tidemark._watch import torch_cache
        if torch.version.cuda:
            torch.cuda.is_available() and torch.cuda.init()
            print(torch_cache._attach())
    """
    out, err = python(source, prelude="")
    if not out:
        pytest.skip("PyTorch was built without CUDA")
    assert (out, err) == ("None\n", "")
