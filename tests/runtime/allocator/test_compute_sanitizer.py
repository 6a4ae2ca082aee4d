"""In debug mode, compute-sanitizer sees the blocks inside our pools."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.gpu
KINDS = ["device", "managed", "pinned"]


def sanitize(prefix, mistake, kind, debug="on"):
    return subprocess.run(
        ["compute-sanitizer", "--leak-check=full", prefix / "libexec/tidemark/misuse_memory", mistake, kind],
        env=os.environ | {"TIDEMARK_DEBUG": debug},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_program_has_no_error(prefix, kind):
    result = sanitize(prefix, "none", kind)
    assert "ERROR SUMMARY: 0 errors" in result.stdout
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("mistake", "kind"), [("underrun", "device"), ("use-after-free", "device"), *[("overrun", kind) for kind in KINDS]]
)
def test_a_mistake_is_reported(prefix, mistake, kind):
    report = sanitize(prefix, mistake, kind).stdout
    assert "Invalid __global__ write of size 4" in report
    assert "write_pattern" in report


def test_without_debug_mode_the_pool_hides_an_overrun(prefix):
    assert "ERROR SUMMARY: 0 errors" in sanitize(prefix, "overrun", "device", debug="off").stdout
