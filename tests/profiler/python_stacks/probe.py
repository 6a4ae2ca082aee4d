"""Runs in the interpreter under test. It allocates, and notes the stack that Python itself sees there."""

import atexit
import json
import os
import sys
from pathlib import Path

import tidemark

FOLDER = Path(os.environ["PROBE_FOLDER"])
runtime = tidemark.runtime("host:0")
stream = runtime.make_stream()
_blocks = []
_stacks = {}


def record(name="run.tidemark"):
    return tidemark.Profiler(record=FOLDER / name)


def probe(label):
    """Keeps a block with that label. The noted stack starts at the caller."""
    _blocks.append(runtime.allocate(1024, stream, label))
    _stacks[label] = stack = []
    frame = sys._getframe(1)
    while frame is not None:
        stack.append([frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name])
        frame = frame.f_back


atexit.register(lambda: (FOLDER / "stacks.json").write_text(json.dumps(_stacks)))
