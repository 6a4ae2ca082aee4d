"""The real CuPy, JAX and Numba under the start-up hook and the ledger."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from inject_support import MIB, report, watched

pytestmark = pytest.mark.gpu


@pytest.fixture
def run(prefix, tmp_path):
    """Checks the figures that the program compares, and returns the report."""

    def run_program(name):
        recording = tmp_path / "run.tidemark"
        environment = watched(prefix, recording, with_hook=True) | {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.02"}
        program = Path(__file__).with_name("cache_programs_on_gpu.py")
        outcome = subprocess.run(
            [sys.executable, "-B", program, name],
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert outcome.returncode == 0, outcome.stderr
        for its_own, ours in json.loads(outcome.stdout):
            assert ours == its_own
        found = report(prefix, recording)
        assert found["unmatched_events"] == 0
        return found

    return run_program


@pytest.mark.needs("cupy")
def test_cupys_leak_and_downloads_have_their_lines(run):
    found = run("cupy_leaks")
    [leak], [copies] = found["leaks"], found["locality"]
    assert (leak["source"], leak["bytes"]) == ("kept.append(cupy.sin(field + 1))", 320 * MIB)
    assert (copies["source"], copies["verdicts"]) == ("kept[-1].get()", {"repeated_pageable_copy": 40})


@pytest.mark.needs("cupy")
def test_cupys_pools_match_through_threads_hooks_releases_and_an_oom(run):
    [oom] = run("cupy_uses_its_pools")["ooms"]
    assert oom["source"] == "cupy.empty(250 * MIB, dtype=cupy.uint8)"
    assert "set_limit()" in oom["explanation"]


@pytest.mark.needs("jax")
def test_jaxs_leak_has_its_line_and_its_pool_is_counted_once(run):
    found = run("jax_leaks")
    [leak] = found["leaks"]
    assert (leak["source"], leak["bytes"]) == ("weights, result = step(weights)", pytest.approx(640 * MIB, rel=0.1))
    assert found["peak_live_bytes"] < 1024 * MIB


@pytest.mark.needs("numba")
def test_numbas_leak_has_its_line_and_its_deferred_frees_are_none(run):
    [leak] = run("numba_leaks")["leaks"]
    assert (leak["source"], leak["bytes"]) == ('kept.append(cuda.device_array(8 * MIB, dtype="uint8"))', 320 * MIB)
