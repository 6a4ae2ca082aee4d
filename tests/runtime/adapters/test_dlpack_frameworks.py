"""DLPack with real frameworks. Each gets a process, so that this one loads neither them nor the ops."""

import subprocess
import sys
from pathlib import Path

import pytest
from requirements import require_package


@pytest.mark.parametrize("framework", ["numpy", pytest.param("torch", marks=pytest.mark.gpu)])
def test_tensors_cross_both_ways(adopt_cases, framework):
    require_package(framework)
    cases = Path(__file__).with_name(f"dlpack_{framework}_cases.py")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", cases]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    adopt_cases(result.stdout)
