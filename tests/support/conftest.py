"""What all the Python tests share. They run from libexec/tidemark/pytest/, in a build tree or a package."""

import ctypes
import os
from pathlib import Path

import pytest


def why_no_gpu():
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError as error:
        return f"no NVIDIA driver: {error}"
    return f"cuInit failed with error {status}" if status else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        if os.environ.get("TIDEMARK_REQUIRE_GPU") == "1":
            pytest.fail(f"TIDEMARK_REQUIRE_GPU=1: {reason}")
        pytest.skip(reason)


@pytest.fixture(scope="session")
def prefix():
    """The folder that holds bin/, lib/ and share/."""
    return Path(__file__).resolve().parents[3]
