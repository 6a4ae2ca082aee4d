"""The flags and C functions that have been released. A variable is tested beside the option that it stands for."""

import ctypes
import re
import subprocess

import pytest

SESSION_FLAGS = "--device --limit --metrics --metrics-file --record --json"
FLAGS = {
    "--help": "--help --version",
    "run": "--record --record-limit --metrics --kernels --stacks --allocator",
    "view": "--screen --at --since --size --scale --screenshot --text --keys",
    "top": "--interval --once",
    "kernels": "--help",
    "report": "--json",
    "diff": "--json",
    "check": "--max-peak --no-leaks",
    "export": "-o --output --format --device",
    "replay": f"--passes {SESSION_FLAGS}",
    "demo": f"--steps {SESSION_FLAGS}",
}

C_FUNCTIONS = """
last_error version runtime_create runtime_destroy runtime_shared runtime_shared_at runtime_device stream_create
stream_borrow stream_bare stream_destroy stream_native stream_synchronize copy allocate free use_on
graph_memory_create graph_memory_destroy graph_memory_launch_on capture_begin capture_end stats reset_peaks trim
scope_push scope_resume scope_pop scope_current profiler_create profiler_destroy profiler_metrics_address
profiler_socket_path trace_kernels metrics_text text_free
"""


@pytest.mark.parametrize("subcommand", FLAGS)
def test_a_subcommand_has_its_flags(prefix, subcommand):
    if subcommand == "view" and not (prefix / "bin/tidemark-view").exists():
        pytest.skip("the viewer was not built")
    usage = subprocess.check_output([prefix / "bin/tidemark", subcommand, "--help"], text=True)
    assert set(FLAGS[subcommand].split()) <= set(re.findall(r"-[\w-]+", usage))


def test_the_runtime_has_its_c_functions(prefix):
    library = ctypes.CDLL(str(prefix / "lib/libtidemark_runtime.so.0"))
    assert [name for name in C_FUNCTIONS.split() if not hasattr(library, f"tidemark_{name}")] == []
