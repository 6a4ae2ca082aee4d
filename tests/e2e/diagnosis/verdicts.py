"""Judges what `tidemark report --json` says of a program against what is expected of it."""

from pathlib import PurePath

from expectations import Command, Program

SIZE_TOLERANCE = 0.1


def judge(program: Program, reports: list[dict], *, has_executable: bool = True) -> list[str]:
    """What is wrong in the reports of one run, which has a report for each process. Empty if the verdict is right.

    A native program's lines are in its executable, so without that they are not judged.
    """
    if len(reports) < program.processes:
        return [f"{len(reports)} recordings, expected {program.processes}"]
    differences = [
        f"{report['recording']} is {state}" for report in reports for state in ("truncated", "damaged") if report[state]
    ]

    suspect = None
    if fault := program.fault:
        # A launcher or a compiler's worker may leave a recording too.
        of_rank = [report for report in reports if fault.rank in (None, report["process"]["rank"])]
        suspect = max(of_rank, key=lambda report: report["allocations"], default=None)
        if suspect is None:
            differences.append(f"no recording of rank {fault.rank}")
        elif not suspect["findings"]:
            differences.append(f"no finding, expected {fault.kind}")
        else:
            differences += _compare(
                program, suspect["findings"][0], has_executable or program.command is not Command.NVCC
            )

    for report in reports:
        if report is not suspect:
            rank = report["process"]["rank"]
            where = "" if rank is None else f" in rank {rank}"
            differences += [f"false finding{where}: {_describe(finding)}" for finding in report["findings"]]
    return differences


def _compare(program: Program, finding: dict, has_lines: bool) -> list[str]:
    fault = program.fault
    if finding["kind"] != fault.kind:
        return [f"first finding is {_describe(finding)}, expected {fault.kind}"]

    differences = []
    places = [f"{program.source.name}:{program.line_number(text)}" for text in fault.lines]
    if has_lines and _place(finding) not in places:
        differences.append(f"names {_place(finding)}, expected {' or '.join(places)}")
    if abs((finding["bytes"] or 0) - fault.bytes) > SIZE_TOLERANCE * fault.bytes:
        differences.append(f"has {_size(finding['bytes'])}, expected {_size(fault.bytes)}")
    if fault.holder and fault.holder not in (finding.get("held_by") or ""):
        differences.append(f"held by {finding.get('held_by')!r}, expected {fault.holder!r} in it")
    return differences


def _describe(finding: dict) -> str:
    return f"{finding['kind']} of {_size(finding['bytes'])} at {_place(finding)}"


def _place(finding: dict) -> str:
    return f"{PurePath(finding['file']).name}:{finding['line']}" if finding["file"] else "no line"


def _size(count: int | None) -> str:
    if count is None:
        return "no size"
    return f"{count / (1 << 20):.1f} MiB" if count >= 1 << 20 else f"{count} bytes"
