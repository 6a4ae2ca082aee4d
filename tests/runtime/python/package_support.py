"""What the Python package's tests share."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import tidemark

MIB = 1 << 20
HERE = Path(__file__).resolve().parent
PREFIX = HERE.parents[3]

_ordinals = itertools.count(1)


def new_runtime(**options):
    """On a host device that no other test has."""
    return tidemark.runtime(f"host:{next(_ordinals)}", **options)


def python(*arguments, chatty=False, **variables):
    """What a new interpreter prints. It must end well, and unless it is `chatty` with nothing on standard error."""
    path = os.pathsep.join(map(str, [PREFIX / "share/tidemark/python", HERE]))
    environment = os.environ | {"PYTHONPATH": path, "TIDEMARK_DEVICE": "host:0"} | variables
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "tidemark: " not in result.stderr if chatty else result.stderr == ""
    return result.stdout


def script(source, **variables):
    return python("-c", textwrap.dedent(source), **variables)


def command(*arguments):
    return subprocess.run([PREFIX / "bin/tidemark", *arguments], stdout=subprocess.PIPE, check=True).stdout


def report(recording):
    return json.loads(command("report", "--json", recording))
