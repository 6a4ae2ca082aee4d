"""Recordings of real programs, each beside what the release that made it had to say of it.

Both stay as they are, unless a result in them was wrong. Long lists in the JSON are cut to their first entries.
"""

import json
import subprocess
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")


def assert_keeps(now, then, where="JSON"):
    """A later release may add fields."""
    if isinstance(then, dict):
        for field, value in then.items():
            assert field in now, f"{where} has lost {field}"
            assert_keeps(now[field], value, f"{where}.{field}")
    elif isinstance(then, list):
        assert len(now) >= len(then), where
        for index, value in enumerate(then):
            assert_keeps(now[index], value, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def output_of(prefix, *words):
    return subprocess.check_output([prefix / "bin/tidemark", *words], cwd=STORED, text=True)


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (["report", "0.1-faults.tidemark"], "0.1-faults.json"),
        (["report", "0.1-watched.tidemark"], "0.1-watched.json"),
        (["diff", "0.1-faults.tidemark", "0.1-watched.tidemark"], "0.1-diff.json"),
    ],
)
def test_json_keeps_its_fields_and_figures(prefix, words, answer):
    assert_keeps(json.loads(output_of(prefix, *words, "--json")), json.loads((STORED / answer).read_text()))


def test_an_exported_trace_keeps_its_columns(prefix):
    header = output_of(prefix, "export", "0.1-faults.tidemark", "--format", "csv", "-o", "-").splitlines()[0]
    assert header.startswith("Thread,Time,Action,Pointer,Size,Stream,Label,Line")
