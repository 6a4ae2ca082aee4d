"""DLPack with real frameworks. Each gets a process, so that this one loads neither them nor the ops."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.parametrize("framework", ["numpy", pytest.param("torch", marks=pytest.mark.gpu)])
def test_tensors_cross_both_ways(framework):
    # A folder of tests can pass for a package.
    if getattr(find_spec(framework), "origin", None) is None:
        pytest.skip(f"{framework} is not installed")
    cases = Path(__file__).with_name(f"dlpack_{framework}_cases.py")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", cases]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
