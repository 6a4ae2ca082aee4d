"""Runs the programs that a benchmark measures, each at its defaults."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class ChildError(Exception):
    """A child process gave no result."""


def default_environment(**variables: str) -> dict[str, str]:
    """Every allocator is measured with its defaults, whatever the shell has set."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TIDEMARK_", "PYTORCH_"))}
    # The host device stands in for a GPU where there is none. Blocks that nothing touches take no RAM.
    return inherited | {"TIDEMARK_HOST_CAPACITY": "80GiB"} | variables


def execute(command: Sequence[str | Path], variables: Mapping[str, str] = {}, text: str = "") -> str:
    """Gives `text` to the command, and returns what it prints."""
    environment = default_environment(**variables)
    try:
        done = subprocess.run(
            command, env=environment, input=text, capture_output=True, text=True, timeout=120, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ChildError(str(error)) from error
    if done.returncode != 0:
        raise ChildError(f"{Path(command[0]).name} ended with status {done.returncode}: {done.stderr.strip()[-1000:]}")
    return done.stdout
