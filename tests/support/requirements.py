"""What a test may need of the machine. Without it the test skips, or fails if TIDEMARK_REQUIRE_GPU=1 promised it."""

import ctypes
import os
import shutil
from importlib.util import find_spec

import pytest

PROMISED_PACKAGES = {"torch", "cupy"}


def skip_unless_promised(reason):
    if os.environ.get("TIDEMARK_REQUIRE_GPU") == "1":
        pytest.fail(f"TIDEMARK_REQUIRE_GPU=1: {reason}")
    pytest.skip(reason)


def require_gpu():
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError as error:
        skip_unless_promised(f"no NVIDIA driver: {error}")
    if status:
        skip_unless_promised(f"cuInit failed with error {status}")


def is_installed(package):
    """A folder of tests can pass for a package, but has no origin."""
    return getattr(find_spec(package), "origin", None) is not None


def require_package(package):
    if not is_installed(package):
        give_up = skip_unless_promised if package in PROMISED_PACKAGES else pytest.skip
        give_up(f"{package} is not installed")


def require_tool(tool):
    """Skips the test if `tool` is not on PATH, or fails it where TIDEMARK_REQUIRE_TOOLS is on."""
    if shutil.which(tool):
        return
    if os.environ.get("TIDEMARK_REQUIRE_TOOLS") == "1":
        pytest.fail(f"{tool} is not on PATH")
    pytest.skip(f"{tool} is not on PATH")
