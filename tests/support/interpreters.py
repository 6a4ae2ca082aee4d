"""Every CPython that Tidemark supports, for tests of what depends on the interpreter's insides."""

import os
import shutil
import subprocess
import sys

import pytest

#: A "t" is a free-threaded build.
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t")


def commands_for(version):
    """Those that may start that version, the cheapest first. The toolchain's pixi installs it once, in its cache."""
    if version == f"{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}":
        yield [sys.executable]
    if pixi := os.environ.get("PIXI_EXE"):
        package = "python-freethreading" if version.endswith("t") else "python"
        yield [pixi, "exec", "--spec", f"{package}={version.removesuffix('t')}", "python"]
    if path := shutil.which(f"python{version}"):
        yield [path]


def find_interpreter(version):
    """Its path. Without it the test skips, or fails if TIDEMARK_REQUIRE_TOOLS=1."""
    problem = ""
    for command in commands_for(version):
        result = subprocess.run([*command, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True)
        if result.returncode == 0:
            return result.stdout.strip()
        problem = result.stderr
    give_up = pytest.fail if os.environ.get("TIDEMARK_REQUIRE_TOOLS") == "1" else pytest.skip
    give_up(f"Python {version} is not installed. {problem}".strip())
