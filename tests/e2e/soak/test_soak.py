"""A few seconds of the soak on a GPU. CTest runs it on the host device itself, so that the sanitizers see it too."""

import subprocess

import pytest


@pytest.mark.gpu
@pytest.mark.parametrize("watched", [False, True])
def test_a_short_soak_passes_on_a_gpu(prefix, tmp_path, watched):
    launcher = [prefix / "bin/tidemark", "run", "--record", tmp_path / "run.tidemark", "--"] if watched else []
    result = subprocess.run([*launcher, prefix / "libexec/tidemark/soak", "cuda", "2"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "The soak passed" in result.stdout


def test_a_soak_that_cannot_run_does_not_pass(prefix):
    result = subprocess.run([prefix / "libexec/tidemark/soak", "abacus", "2"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "The soak FAILED" in result.stderr
    assert "abacus" in result.stderr
