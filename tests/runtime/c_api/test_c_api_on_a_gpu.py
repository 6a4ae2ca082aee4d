import subprocess

import pytest


@pytest.mark.gpu
@pytest.mark.parametrize(
    "command", [["c_api_cases", "cuda:0"], ["allocate_from_c_example"]], ids=lambda words: words[0]
)
def test_the_c_programs_pass(prefix, command):
    program, *arguments = command
    result = subprocess.run([prefix / "libexec/tidemark" / program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "cuda:0" in result.stdout + result.stderr
