"""Measures the allocator and its interfaces: decides who runs which cases, and has them take turns."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from children import ChildError, default_environment, execute
from command_timings import measure_commands
from comparison import ASYNC, EXPANDABLE, PYTORCH, RMM_ARENA, RMM_POOL, TIDEMARK, UNDER_PYTORCH, UNTIMED
from contenders import BUILT_IN, Contender, package_folder, pytorch_contenders, rmm_contenders, rmm_version
from lifetime_tables import measure_tables
from samples import Results

ALL = (TIDEMARK, UNDER_PYTORCH, PYTORCH, EXPANDABLE, ASYNC, RMM_POOL, RMM_ARENA)
# For each part, who runs which of tidemark-benchmark's cases.
CASES: dict[str, dict[str, Collection[str]]] = {
    "warm": {"replay": ALL, "interfaces": [TIDEMARK]},
    "cold": {"replay": [TIDEMARK, EXPANDABLE], "limit": [TIDEMARK, EXPANDABLE]},
    "footprint": {"replay": [TIDEMARK]},
    "streams": {"streams": ALL},
    "threads": {"pairs": ALL, "interface_pairs": [TIDEMARK]},
    "thrust": {"thrust": [TIDEMARK, ASYNC, RMM_POOL]},
    "python": {},
    "command": {},
    "internals": {"replay": [TIDEMARK, UNTIMED], "recorded": [TIDEMARK], "host_holes": [TIDEMARK]},
}
PARTS = tuple(CASES)
USUAL_PARTS = tuple(part for part in PARTS if part != "internals")
LONE_LIMIT = 102  # percent of peak live, where there is no peer to set it

# Measures one contender once, and adds its samples.
Turn = Callable[[Results], None]


@dataclass(frozen=True)
class Plan:
    program: Path  # tidemark-benchmark
    parts: Collection[str]
    traces: list[Path]
    tables: list[Path]
    modules: Path | None  # where the peers' modules are kept

    @property
    def prefix(self) -> Path:
        return self.program.parents[2]

    def cases_of(self, contender: str) -> set[str]:
        return {case for part in self.parts for case, contenders in CASES[part].items() if contender in contenders}

    def run(self, contender: Contender, cases: Collection[str], results: Results) -> None:
        contender.run([self.program, f"--benchmark_filter=^({'|'.join(sorted(cases))})/", *self.traces], results)


class PythonSide:
    """A running python_calls.py. It starts early, as importing the libraries takes far longer than a turn."""

    def __init__(self, side: str, device: str, prefix: Path, stack: ExitStack) -> None:
        self.name = f"Python, {side}"
        self.errors = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        environment = default_environment()
        folders = (str(prefix / "share/tidemark/python"), environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = ":".join(filter(None, folders))
        command = [sys.executable, str(Path(__file__).with_name("python_calls.py")), side, device]
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, stderr=self.errors, text=True)
        )
        stack.callback(self.process.kill)

    def answer(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline())

    def take_turn(self, results: Results) -> None:
        if self.name in results.failures:
            return
        with suppress(BrokenPipeError):
            assert self.process.stdin
            os.write(self.process.stdin.fileno(), b"\n")
        if not (answer := self.answer()):
            self.errors.seek(0)
            results.failures[self.name] = self.errors.read()[-1000:]
            return
        for contender, times in json.loads(answer).items():
            for case, nanoseconds in times.items():
                results.samples[contender][f"python/{case}/ns"].append(nanoseconds)


def find_peers(plan: Plan, modules: Path, pool: ThreadPoolExecutor, results: Results) -> list[Contender]:
    builds = {
        name: pool.submit(build, modules)
        for name, names, build in (
            ("PyTorch", (PYTORCH, EXPANDABLE), partial(pytorch_contenders, plan.prefix)),
            ("RMM", (RMM_POOL, RMM_ARENA), rmm_contenders),
        )
        if any(map(plan.cases_of, names))
    }
    peers = []
    for name, build in builds.items():
        try:
            peers += build.result()
        except ModuleNotFoundError as error:
            results.notes.append(f"{name} is left out, as {error}.")
        except ChildError as error:
            results.failures[name] = str(error)
    if any(peer.name == RMM_POOL for peer in peers):
        results.versions["RMM"] = rmm_version()
    return peers


def limit_cases(plan: Plan, contenders: list[Contender], results: Results) -> set[str]:
    """Both sides get the least memory in which PyTorch's expandable segments complete a trace."""
    for contender in contenders:
        if contender.name == EXPANDABLE:
            print("Finding the limits", file=sys.stderr)
            plan.run(contender, ["least_limit"], results)
    cases = set()
    for trace in results.traces:
        percent = results.median(EXPANDABLE, f"least_limit/{trace}/limit_percent") or LONE_LIMIT
        cases.add(f"limit/{re.sub(r'[^a-zA-Z0-9_]', '.', trace)}/{percent:.0f}")
    return cases


def interleave(turns: Mapping[str, Turn], results: Results, rounds: int, deadline: float) -> None:
    names = list(turns)
    round_seconds = 0.0
    while results.rounds == 0 or (results.rounds < rounds and time.monotonic() + round_seconds < deadline):
        start = time.monotonic()
        results.rounds += 1
        for name in names:
            began = time.monotonic()
            turns[name](results)
            print(f"Round {results.rounds}: {name}, {time.monotonic() - began:.1f} s", file=sys.stderr)
        names = names[1:] + names[:1]  # nobody always goes first
        round_seconds = time.monotonic() - start


def prepare_turns(plan: Plan, stack: ExitStack, results: Results) -> dict[str, Turn]:
    """All that is not timed happens here, side by side."""
    has_gpu = results.device.startswith("cuda")
    contenders = [contender for contender in BUILT_IN if has_gpu or contender.name != ASYNC]
    sides = ("tidemark", "peers") if "python" in plan.parts else ()
    pythons = [PythonSide(side, results.device, plan.prefix, stack) for side in sides]
    with ThreadPoolExecutor() as pool:
        tables = pool.submit(measure_tables, plan.prefix / "bin/tidemark", plan.tables, results)
        if has_gpu:
            modules = plan.modules or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            contenders += find_peers(plan, modules, pool, results)
        limits = limit_cases(plan, contenders, results) if "cold" in plan.parts else set()
        tables.result()
    for python in pythons:
        print(f"Waiting for {python.name}", file=sys.stderr)
        python.answer()

    turns: dict[str, Turn] = {}
    for contender in contenders:
        cases = plan.cases_of(contender.name)
        if "limit" in cases:
            cases = cases - {"limit"} | limits
        if not has_gpu:
            cases.discard("thrust")
        if cases:
            turns[contender.name] = partial(plan.run, contender, cases)
    turns |= {python.name: python.take_turn for python in pythons}
    if "command" in plan.parts:
        torch = None
        with suppress(ModuleNotFoundError):
            torch = package_folder("torch")
        turns["The command"] = partial(measure_commands, plan.prefix, torch)
    return turns


def compare_allocators(plan: Plan, rounds: int, seconds: float) -> Results:
    deadline = time.monotonic() + seconds
    results = Results(traces=[trace.name for trace in plan.traces])
    try:
        results.device = execute([plan.program, "--print-device"]).strip()
    except ChildError as error:
        results.failures[TIDEMARK] = str(error)
        return results
    if not results.device.startswith("cuda"):
        results.notes.append("There is no GPU: this is Tidemark alone, on the host device, which lives in RAM.")
    try:
        with ExitStack() as stack:
            interleave(prepare_turns(plan, stack, results), results, rounds, deadline)
    except KeyboardInterrupt:
        results.failures["the run"] = "It was interrupted, and these are the figures so far."
    return results
