"""Measures what `tidemark run` adds to a ResNet-50 training step, and turns that into Markdown.

Each way of running has one warm process, and they take short turns. A second plain one shows how much is noise.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from comparison import Results, Row, bar, format_failures, format_table

ALONE = "Alone"
CONTROL = "Alone again, as a control"
WATCHED = "tidemark run"
TRACED = "tidemark run --kernels"
SWITCHED_OFF = "The same, after tidemark kernels off"

GPU_BOUND = "GPU-bound"
LAUNCH_BOUND = "Launch-bound"
# A batch's size, and the steps in a turn.
LOADS = {GPU_BOUND: (128, 2), LAUNCH_BOUND: (4, 5)}
LEAST_ROUNDS = 12  # however long the processes have taken to start
BARS = {(WATCHED, GPU_BOUND): 0.01, (WATCHED, LAUNCH_BOUND): 0.05, (TRACED, GPU_BOUND): 0.02}


class Trainer:
    """A resnet_steps.py. If it fails, ChildProcessError has what it wrote to standard error."""

    def __init__(self, launcher: list[str], stack: ExitStack) -> None:
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(("TIDEMARK_", "PYTORCH_"))}
        self.environment = inherited | {"PYTHONHASHSEED": "0"}
        self.errors = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        command = [*launcher, sys.executable, str(Path(__file__).with_name("resnet_steps.py"))]
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, env=self.environment, stdin=pipe, stdout=pipe, stderr=self.errors, text=True)
        )
        self.pid = ""

    def answer(self) -> str:
        if self.process.stdout and (line := self.process.stdout.readline()):
            return str(line).strip()
        self.errors.seek(0)
        raise ChildProcessError(f"it ended with status {self.process.wait()}: {self.errors.read()[-1000:]}")

    def ask(self, load: str) -> None:
        with suppress(BrokenPipeError):  # `answer` says why
            print(*LOADS[load], file=self.process.stdin, flush=True)

    def pin(self, cpus: list[int]) -> None:
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cpus)

    def command(self, *words: str | Path) -> str:
        done = subprocess.run([*words, self.pid], env=self.environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise ChildProcessError(done.stderr)
        return done.stdout

    def count_kernels(self, tidemark: Path) -> dict[str, int]:
        kernels = json.loads(self.command(tidemark, "report", "--json"))["kernels"]
        return {"runs": sum(row["runs"] for row in kernels["by_name"]), "dropped": kernels["dropped_records"]}


def take_turns(trainers: dict[str, Trainer], results: Results, deadline: float) -> None:
    # Whoever has the turn has the same few CPUs, and the others' threads keep off them.
    cpus = sorted(os.sched_getaffinity(0))
    stage, wings = cpus[-4:], cpus[:-4] or cpus
    os.sched_setaffinity(0, wings)
    for trainer in trainers.values():
        trainer.pin(wings)

    shuffler = random.Random(1)
    while results.rounds < LEAST_ROUNDS or time.monotonic() < deadline:
        for load in LOADS:
            for name, trainer in shuffler.sample(list(trainers.items()), len(trainers)):
                trainer.pin(stage)
                trainer.ask(load)
                results.samples[name][load].append(float(trainer.answer()))
                trainer.pin(wings)
        results.rounds += 1


def measure_trainers(tidemark: Path, stack: ExitStack, results: Results, deadline: float) -> None:
    watched, traced = ([str(tidemark), "run", *flags, "--"] for flags in ([], ["--kernels"]))
    launchers = {ALONE: [], CONTROL: [], WATCHED: watched, TRACED: traced, SWITCHED_OFF: traced}
    trainers = {name: Trainer(launcher, stack) for name, launcher in launchers.items()}
    for trainer in trainers.values():
        for load in LOADS:
            trainer.ask(load)
    for trainer in trainers.values():
        trainer.pid, results.device = trainer.answer().split(" ", 1)
        for _ in LOADS:
            trainer.answer()
    trainers[SWITCHED_OFF].command(tidemark, "kernels", "off")

    before = {name: trainers[name].count_kernels(tidemark) for name in (SWITCHED_OFF, TRACED)}
    take_turns(trainers, results, deadline)
    for name, earlier in before.items():
        for figure, count in trainers[name].count_kernels(tidemark).items():
            results.samples[name][figure].append(count - earlier[figure])


def compare_runs(tidemark: Path, seconds: float) -> Results:
    results = Results()
    try:
        with ExitStack() as stack:
            measure_trainers(tidemark, stack, results, time.monotonic() + seconds)
    except OSError as error:
        return Results(device=results.device, failures={"ResNet-50": str(error)})
    return results


def overhead_rows(results: Results, load: str) -> Iterator[Row]:
    yield [f"{load}, batch {LOADS[load][0]}", "ms a step", "Added", "Middle half", "Over all rounds", "Bar", ""]
    alone = results.samples[ALONE][load]
    yield [ALONE, f"{statistics.median(alone) * 1e3:.2f}", *[""] * 5]
    for name in (CONTROL, WATCHED, TRACED, SWITCHED_OFF):
        times = results.samples[name][load]
        low, added, high = statistics.quantiles(ours / theirs - 1 for ours, theirs in zip(times, alone, strict=True))
        goal = BARS.get((name, load))
        yield [
            name,
            f"{statistics.median(times) * 1e3:.2f}",
            f"{added:+.1%}",
            f"{low:+.1%} to {high:+.1%}",
            f"{sum(times) / sum(alone) - 1:+.1%}",
            *(["", ""] if goal is None else [f"at most {goal:.0%}", "met" if added <= goal else "**missed**"]),
        ]


def count_rows(results: Results) -> Iterator[Row]:
    def count_bar(title: str, name: str, figure: str, *, is_wanted: bool) -> Row:
        goal = "some" if is_wanted else "0"
        return bar(title, goal, results.median(name, figure), "{:,.0f}", lambda count: (count > 0) == is_wanted)

    yield ["During the rounds", "Bar", "Measured", ""]
    yield count_bar("Runs traced with --kernels", TRACED, "runs", is_wanted=True)
    yield count_bar("Records dropped", TRACED, "dropped", is_wanted=False)
    yield count_bar("Runs traced after switching off", SWITCHED_OFF, "runs", is_wanted=False)


def format_run_comparison(results: Results) -> str:
    if results.failures:
        return "\n\n".join(format_failures(results))
    return "\n\n".join(
        [
            f"{results.device}: a ResNet-50 training step in {results.rounds} interleaved rounds. "
            '"Added" is the median of the rounds, each against its own step alone.',
            *(format_table(list(overhead_rows(results, load))) for load in LOADS),
            format_table(list(count_rows(results))),
        ]
    )
