"""Lines, modules, categories and steps under PyTorch. A process is watched for good, so each mode gets its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.needs("torch")

HERE = Path(__file__).resolve().parent


@pytest.fixture
def python(prefix, tmp_path):
    def run(*arguments, **variables):
        environment = {**os.environ, "PYTHONPATH": str(prefix / "share/tidemark/python"), **variables}
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(
    "mode", ["cpu", *(pytest.param(one, marks=pytest.mark.gpu) for one in ("native", "allocator"))]
)
def test_cases(python, adopt_cases, tmp_path, mode):
    variables = {"ATTRIBUTION_MODE": mode, "ATTRIBUTION_RECORDING": str(tmp_path / "run.tidemark")}
    adopt_cases(python("-m", "pytest", "-q", HERE / "attribution_cases.py", **variables))


def test_dynamo_makes_the_same_graphs_and_guards(python):
    unwatched = python(HERE / "compiled_training.py")
    assert "guards" in unwatched
    assert python(HERE / "compiled_training.py", "watched") == unwatched
