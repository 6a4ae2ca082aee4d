"""The programs' recordings from a GPU get the right verdicts, with no GPU. record_programs.py makes them."""

from pathlib import Path

import pytest
from record_programs import RUNS, judge_recordings

RECORDINGS = Path(__file__).with_name("recordings")


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_verdict(prefix, run):
    assert judge_recordings(prefix / "bin/tidemark", run, RECORDINGS) == []


def test_every_recording_is_judged():
    assert {path for run in RUNS for path in run.recordings(RECORDINGS)} == set(RECORDINGS.glob("*.tidemark"))
