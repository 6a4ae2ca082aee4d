"""The adapters' examples check their own results. On the host device, CTest runs those that can."""

import os
import subprocess

import pytest


def run_example(prefix, name, device):
    program = prefix / "libexec/tidemark" / f"{name}_example"
    if not (prefix / "lib/libtidemark_ops_cuda.so").exists():
        pytest.skip("this build has no CUDA")
    environment = os.environ | {"TIDEMARK_DEVICE": device}
    return subprocess.run([program], env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["dlpack_exchange", "memory_resource", "thrust_vectors"])
def test_example_on_a_gpu(prefix, name):
    result = run_example(prefix, name, "cuda:0")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("On cuda:0, ")


def test_thrust_refuses_a_host_device(prefix):
    result = run_example(prefix, "thrust_vectors", "host")
    assert (result.returncode, result.stderr) == (1, "Thrust needs a runtime on a GPU, and this is on host:0\n")
