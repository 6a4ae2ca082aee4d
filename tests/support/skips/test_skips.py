"""A skip is never taken for a pass. Each test runs pytest on a small file, beside a copy of the shared ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

WRAPPER = """
import subprocess, sys
def test_cases(adopt_cases):
    adopt_cases(subprocess.check_output([sys.executable, "-m", "pytest", "-q", "cases.py"], text=True))
"""

CASES = """
import pytest
@pytest.mark.parametrize("attempt", range(2))
def test_peers(attempt):
    pytest.skip("there is only one GPU")
"""


@pytest.fixture
def run(tmp_path):
    for name in ("conftest.py", "interpreters.py", "pytest.ini", "requirements.py"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)

    def lines_printed(source, **variables):
        (tmp_path / "test_it.py").write_text(source)
        command = [sys.executable, "-m", "pytest", "-q", "--junitxml=results/entry.xml"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        return done.stdout.splitlines()

    return lines_printed


@pytest.mark.parametrize(("more", "totals"), [("def test_one(): pass", "1 passed, 2 skipped in"), ("", "3 skipped in")])
def test_the_skips_of_an_inner_pytest_are_counted_and_explained(run, tmp_path, more, totals):
    (tmp_path / "cases.py").write_text(CASES + more)
    lines = run(WRAPPER)
    assert "SKIPPED [2] cases.py:5: there is only one GPU" in lines
    assert lines[-1].startswith(totals)
    listing = [sys.executable, Path(__file__).with_name("list_skips.py"), tmp_path / "results"]
    assert "2 - there is only one GPU in entry (2)" in " ".join(subprocess.check_output(listing, text=True).split())


@pytest.mark.parametrize(("required", "totals"), [("0", "3 skipped in"), ("1", "1 skipped, 2 errors in")])
def test_missing_pytorch_or_cupy_fails_where_a_gpu_is_required(run, required, totals):
    source = "import pytest, sys\nsys.modules.update(torch=None, cupy=None, jax=None)\n"
    source += "".join(f"@pytest.mark.needs('{name}')\ndef test_{name}(): pass\n" for name in ("torch", "cupy", "jax"))
    assert run(source, TIDEMARK_REQUIRE_GPU=required)[-1].startswith(totals)
