"""The table agrees with the programs, and the judge passes only a right verdict."""

import pytest
from expectations import FAULTY, PROGRAM_FOLDER, PROGRAMS
from verdicts import judge

LEAKING = PROGRAMS["ddp_rank_keeps_previews"]


def report(*findings, rank=None, **fields):
    whole = {"recording": "run.tidemark", "truncated": False, "damaged": False, "allocations": 100}
    return whole | {"process": {"rank": rank}, "findings": list(findings)} | fields


def right_finding(program, text=None):
    fault = program.fault
    return {
        "kind": fault.kind,
        "file": f"/home/user/{program.source.name}",
        "line": program.line_number(text or fault.lines[0]),
        "bytes": fault.bytes,
        "held_by": fault.holder and f"__main__.{fault.holder}, a list",
    }


def test_the_table_has_every_program():
    assert {program.source for program in PROGRAMS.values()} == set(PROGRAM_FOLDER.glob("*.*"))


@pytest.mark.parametrize("program", FAULTY, ids=lambda program: program.name)
def test_a_right_finding_passes(program):
    assert (program.fault.holder or "") in program.source.read_text()
    others = [report(rank=0)] * (program.processes - 1)
    for text in program.fault.lines:
        assert judge(program, [*others, report(right_finding(program, text), rank=program.fault.rank)]) == []


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"kind": "oom"}, "first finding is oom"),
        ({"file": "module.py"}, "names module.py:"),
        ({"file": None, "line": None}, "names no line"),
        ({"line": 1}, "names ddp_rank_keeps_previews.py:1,"),
        ({"bytes": LEAKING.fault.bytes * 0.89}, "expected 240.0 MiB"),
        ({"bytes": LEAKING.fault.bytes * 1.11}, "expected 240.0 MiB"),
        ({"bytes": None}, "has no size"),
        ({"held_by": None}, "held by None"),
    ],
)
def test_a_wrong_first_finding_fails(change, complaint):
    right = right_finding(LEAKING)
    (difference,) = judge(LEAKING, [report(rank=0), report(right | change, right, rank=1)])
    assert complaint in difference


def test_the_finding_must_be_in_the_faulty_rank():
    missing, false = judge(LEAKING, [report(right_finding(LEAKING), rank=0), report(rank=1)])
    assert missing == "no finding, expected leak"
    assert false.startswith("false finding in rank 0: leak of 240.0 MiB")


def test_a_healthy_program_needs_a_whole_recording_with_no_finding():
    healthy = PROGRAMS["bounded_replay_buffer"]
    assert judge(healthy, [report()]) == []
    assert judge(healthy, [report(right_finding(LEAKING))])
    assert judge(healthy, [report(truncated=True)]) == ["run.tidemark is truncated"]
    assert judge(healthy, []) == ["0 recordings, expected 1"]
