"""The Python side of offloading, under a real PyTorch with no GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.needs("torch")
def test_cases(prefix, adopt_cases):
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("saved_storage_cases.py")]
    variables = os.environ | {"PYTHONPATH": str(prefix / "share/tidemark/python")}
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=150)
    assert result.returncode == 0, result.stdout + result.stderr
    adopt_cases(result.stdout)
