#!/usr/bin/env python3
"""Compare programs that overflow their limit with the same programs unlimited, and print the result as Markdown.

Most rows train a 1B Llama. It needs an 80 GB GPU, 64 GiB of RAM, PyTorch, transformers and CuPy, and takes about 100 s.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from comparison import Row, bar, format_figures
from overflow_workloads import GIB, LENGTH, Figures
from samples import Results, add_json_option, describe_machine, output_of, save

HERE = Path(__file__).resolve().parent
LIMITED, UNLIMITED = "Limited", "Unlimited"
OVERFLOW = "24GiB"

LONG_STEP = 19
#: Every run has the same batches, so that one unlimited run gives all their losses.
LENGTHS = [LENGTH] * LONG_STEP + [2944] + [LENGTH] * 3
SLEEPING_GIB = 20
ARRAYS_GIB = 4


class Program:
    """One process. It imports its libraries at once, and leaves the GPU alone until `begin`."""

    def __init__(self, prefix: Path, workload: str, *, may_overflow: bool) -> None:
        reading, writing = os.pipe()
        self._answers = os.fdopen(reading)
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        launcher = [f"{prefix}/bin/tidemark", "run", "--allocator", *(["--overflow", OVERFLOW] if may_overflow else [])]
        command = [*launcher, "--", sys.executable, str(HERE / "overflow_workloads.py"), workload, str(writing)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=self._log, stderr=self._log, text=True, pass_fds=[writing]
        )
        os.close(writing)

    def answer(self) -> Figures:
        if line := self._answers.readline():
            return dict(json.loads(line))
        self._process.wait()
        self._log.seek(0)
        raise RuntimeError(self._log.read()[-2000:])

    def _ask(self, request: object) -> Figures:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self.answer()

    def begin(self, limit: float | None = None, **options: object) -> None:
        self._ask({"variables": {"TIDEMARK_LIMIT": str(int(limit))} if limit else {}, "options": options})

    def rounds(self, count: int) -> list[Figures]:
        return [self._ask(None) for _ in range(count)]

    def leave_gpu(self) -> None:
        """It then takes seconds to exit, which pass during the next row's first step."""
        with contextlib.suppress(RuntimeError, BrokenPipeError):  # it has failed already
            self._ask("leave")

    def end(self) -> None:
        self._process.communicate()


class Comparison:
    """Has a method for each row. The processes take turns on the GPU, and the unlimited Llama stays beside them."""

    def __init__(self, prefix: Path, rows: list[str]) -> None:
        self.results = Results(rounds=1)
        self._programs = {row: Program(prefix, ROWS[row][0], may_overflow=row not in PEERS) for row in rows}
        for workload in {ROWS[row][0] for row in rows} - {"sleep"}:
            self._programs[f"unlimited {workload}"] = Program(prefix, workload, may_overflow=False)
        for program in self._programs.values():
            program.answer()

    def run(self, row: str) -> None:
        try:
            ROWS[row][1](self, row, self._programs[row])
        except (RuntimeError, BrokenPipeError) as error:
            self.results.failures[row] = str(error)
        self._programs[row].leave_gpu()

    def end(self) -> None:
        for program in self._programs.values():
            program.end()

    def _note(self, contender: str, key: str, rounds: list[Figures], figure: str = "ms") -> None:
        self.results.samples[contender][key].extend(each[figure] for each in rounds)

    def _count_differences(self, row: str, rounds: list[Figures], expected: list[Figures]) -> None:
        pairs = zip(rounds, expected, strict=False)
        self.results.samples[LIMITED][f"{row}/differing"] = [sum(a["result"] != b["result"] for a, b in pairs)]

    @cached_property
    def _reference(self) -> list[Figures]:
        """The unlimited run. It goes on with long batches, and then with usual ones for as long as it is asked."""
        program = self._programs["unlimited train"]
        program.begin(lengths=LENGTHS + [LENGTHS[LONG_STEP]] * 2 + [LENGTH] * 100)
        steps = program.rounds(len(LENGTHS) + 2)
        self._note(UNLIMITED, "long batch/long_ms", steps[-2:])
        self._note(UNLIMITED, "peak", steps[1:2], "peak")
        return steps

    @property
    def _peak(self) -> float:
        return self._reference[1]["peak"]

    def _time_in_turns(self, row: str, program: Program, earlier: list[Figures], count: int) -> None:
        steps = list(earlier)
        for _ in range(count):
            steps += program.rounds(1)
            self._note(LIMITED, f"{row}/ms", steps[-1:])
            self._note(UNLIMITED, f"{row}/ms", self._programs["unlimited train"].rounds(1))
        self._count_differences(row, steps, self._reference[: len(LENGTHS)])

    def _train(
        self, row: str, program: Program, limit: float | None, steps: tuple[int, int], **options: object
    ) -> None:
        """`steps` are those to settle, and those to time."""
        self._reference  # noqa: B018
        program.begin(limit, lengths=LENGTHS, **options)
        settling = program.rounds(steps[0])
        self._note(LIMITED, f"{row}/settling_ms", settling)
        self._time_in_turns(row, program, settling, steps[1])

    def never_needed(self, row: str, program: Program) -> None:
        self._train(row, program, None, (2, 11))

    def long_batch(self, row: str, program: Program) -> None:
        program.begin(self._reference[LONG_STEP]["peak"] / 1.25, lengths=LENGTHS)
        steps = program.rounds(LONG_STEP + 2)
        self._note(LIMITED, f"{row}/settling_ms", steps)
        self._note(LIMITED, f"{row}/long_ms", steps[LONG_STEP:][:1])
        self._time_in_turns(row, program, steps, 2)

    def at_85_percent(self, row: str, program: Program) -> None:
        self._train(row, program, 0.85 * self._peak, (6, 5))

    def at_60_percent(self, row: str, program: Program) -> None:
        self._train(row, program, 0.6 * self._peak, (5, 3))

    def save_on_cpu(self, row: str, program: Program) -> None:
        self._train(row, program, None, (1, 2), on_cpu=True)

    def idle_model(self, row: str, program: Program) -> None:
        limit = 1.05 * self._peak
        self._train(row, program, limit, (9, 5), idle_gib=(1.3 * limit - self._peak) / GIB)

    def sleep(self, row: str, program: Program) -> None:
        program.begin(gib=SLEEPING_GIB)
        first, *later = program.rounds(3)
        for figure in first:
            self._note(LIMITED, f"{row}/first_{figure}", [first], figure)
            self._note(LIMITED, f"{row}/{figure}", later, figure)

    def cupy(self, row: str, program: Program) -> None:
        unlimited = self._programs["unlimited arrays"]
        unlimited.begin(gib=ARRAYS_GIB)
        program.begin(ARRAYS_GIB * GIB / 1.3, gib=ARRAYS_GIB)
        expected, rounds = unlimited.rounds(4), program.rounds(4)
        self._note(UNLIMITED, f"{row}/ms", expected[1:])
        self._note(LIMITED, f"{row}/ms", rounds[1:])
        self._count_differences(row, rounds, expected)


#: For each row, its workload and its method.
ROWS: dict[str, tuple[str, Callable[[Comparison, str, Program], None]]] = {
    "never needed": ("train", Comparison.never_needed),
    "CuPy": ("arrays", Comparison.cupy),
    "long batch": ("train", Comparison.long_batch),
    "85%": ("train", Comparison.at_85_percent),
    "60%": ("train", Comparison.at_60_percent),
    "save_on_cpu": ("train", Comparison.save_on_cpu),
    "idle model": ("train", Comparison.idle_model),
    "sleep": ("sleep", Comparison.sleep),
}
PEERS = ("save_on_cpu", "sleep")  # which run without overflow

#: For each time, its title, and the most that it may be as a multiple of the unlimited one.
TIMES = {
    "never needed/ms": ("overflow allowed, and never needed", 1.01),
    "long batch/long_ms": ("the first batch that needs 1.25x the limit", 2.5),
    "long batch/ms": ("from the second step after that one", 1.02),
    "85%/ms": ("every step, in 85% of its peak", 1.35),
    "60%/ms": ("every step, in 60% of its peak", None),
    "save_on_cpu/ms": ("every step under `save_on_cpu`, without overflow", None),
    "idle model/ms": ("beside an idle model, with 1.3x the limit in all", 1.05),
    "CuPy/ms": ("a pass over CuPy arrays of 1.3x the limit", None),
}


def ratio(results: Results, key: str, other_key: str | None = None, other: str = UNLIMITED) -> float | None:
    one, another = results.median(LIMITED, key), results.median(other, other_key or key)
    return one / another if one and another else None


def time_rows(results: Results) -> Iterator[Row]:
    yield ["ms a step", LIMITED, UNLIMITED, "Ratio"]
    for key, (title, _) in TIMES.items():
        if (times := ratio(results, key)) is not None:
            yield [title, *(f"{results.median(name, key):,.0f}" for name in (LIMITED, UNLIMITED)), f"{times:.2f}x"]


def sleep_rows(results: Results) -> Iterator[Row]:
    yield [f"GB/s, for {SLEEPING_GIB} GiB", "The first time", "Later", "Pinned copies"]
    for call, copy in (("sleep", "down"), ("wake", "up")):
        rates = results.medians(LIMITED, [f"sleep/first_{call}", f"sleep/{call}", f"sleep/{copy}"])
        yield [f"`tidemark.{call}`", *([f"{rate:.1f}" for rate in rates] or [""] * 3)]


def bar_rows(results: Results) -> Iterator[Row]:
    samples = results.samples.get(LIMITED, {})
    yield ["", "Bar", "Measured", ""]
    for key, (title, most) in TIMES.items():
        if most is not None:
            yield bar(title, f"at most {most}x", ratio(results, key), "{:.3f}x", most.__ge__)
    speed = ratio(results, "save_on_cpu/ms", "60%/ms", LIMITED)
    yield bar("in 60% of its peak, against `save_on_cpu`", "twice as fast", speed, "{:.2f}x", (2.0).__le__)
    counts = [values[0] for key, values in samples.items() if key.endswith("/differing")]
    yield bar("steps and passes with other results", "0", sum(counts) if counts else None, "{:.0f}", (0.0).__eq__)

    for call, copy in (("sleep", "down"), ("wake", "up")):
        share = ratio(results, f"sleep/{call}", f"sleep/{copy}", LIMITED)
        yield bar(f"{call} ÷ the pinned copy rate", "at least 90%", share, "{:.0%}", (0.9).__le__)
    returned, same = (samples.get(f"sleep/{name}", []) for name in ("returned", "same"))
    least = min(returned, default=None)
    yield bar("the driver's free memory rises by ÷ what slept", "100%", least, "{:.1%}", (0.995).__le__)
    alike = statistics.mean(same + samples["sleep/first_same"]) if same else None
    yield bar("replays of a graph that give the same results", "100%", alike, "{:.0%}", (1.0).__eq__)


def format_overflow_comparison(results: Results) -> str:
    method = "Medians of settled steps, which the two processes take in turns."
    if peak := results.median(UNLIMITED, "peak"):
        method += f" The unlimited Llama peaks at {peak / GIB:.1f} GiB."
    return format_figures(results, method, time_rows(results), sleep_rows(results), bar_rows(results))


def main() -> int:
    prefix = HERE.parent / "build" if HERE.name == "benchmarks" else HERE.parents[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="%(choices)s")
    parser.add_argument("--prefix", type=Path, default=prefix, help="where Tidemark is built or unpacked")
    add_json_option(parser)
    arguments = parser.parse_args()

    rows = list(dict.fromkeys(arguments.rows))
    comparison = Comparison(arguments.prefix, rows)
    results = comparison.results
    results.device = output_of("nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader")
    describe_machine(results, arguments.prefix)
    for row in rows:
        comparison.run(row)
        if arguments.json:
            save(results, arguments.json)
    print(format_overflow_comparison(results), flush=True)
    comparison.end()
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
