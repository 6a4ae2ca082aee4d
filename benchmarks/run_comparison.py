"""Measures what `tidemark run` adds to a ResNet-50 training step, and turns that into Markdown.

Each way of running has one warm process, and they take short turns. A second plain one shows how much is noise.
Two more have PyTorch's cudaMallocAsync backend, with which every tensor is a driver call for the ledger to enter.
"""

import json
import operator
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from comparison import Row, bar, format_failures, format_figures, format_table
from samples import Results

ALONE = "Alone"
CONTROL = "Alone again, as a control"
WATCHED = "tidemark run"
TRACED = "tidemark run --kernels"
SWITCHED_OFF = "The same, after tidemark kernels off"
ASYNC_ALONE = "Alone, on cudaMallocAsync"
ASYNC_WATCHED = "tidemark run, on cudaMallocAsync"

GPU_BOUND = "GPU-bound"
LAUNCH_BOUND = "Launch-bound"
# A batch's size, and the steps in a turn.
LOADS = {GPU_BOUND: (128, 2), LAUNCH_BOUND: (4, 5)}
LEAST_ROUNDS = 12  # however long the processes have taken to start
BARS = {
    (WATCHED, GPU_BOUND): 0.01,
    (WATCHED, LAUNCH_BOUND): 0.05,
    (ASYNC_WATCHED, LAUNCH_BOUND): 0.05,
    (TRACED, GPU_BOUND): 0.02,
}


@dataclass(frozen=True)
class Way:
    launcher: tuple[str, ...] = ()  # what follows `tidemark`, if it runs under that
    baseline: str | None = ALONE
    backend: str = "native"
    loads: tuple[str, ...] = tuple(LOADS)


WAYS = {
    ALONE: Way(baseline=None),
    CONTROL: Way(),
    WATCHED: Way(("run",)),
    TRACED: Way(("run", "--kernels")),
    SWITCHED_OFF: Way(("run", "--kernels")),
    ASYNC_ALONE: Way(baseline=None, backend="cudaMallocAsync", loads=(LAUNCH_BOUND,)),
    ASYNC_WATCHED: Way(("run",), ASYNC_ALONE, "cudaMallocAsync", (LAUNCH_BOUND,)),
}


class Trainer:
    """A resnet_steps.py. If it fails, ChildProcessError has what it wrote to standard error."""

    def __init__(self, way: Way, tidemark: Path, stack: ExitStack) -> None:
        self.way = way
        self.tidemark = tidemark
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(("TIDEMARK_", "PYTORCH_"))}
        self.environment = inherited | {"PYTHONHASHSEED": "0"}
        if way.backend != Way.backend:
            self.environment["PYTORCH_CUDA_ALLOC_CONF"] = f"backend:{way.backend}"
        self.errors = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        launcher = [str(tidemark), *way.launcher, "--"] if way.launcher else []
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

    def command(self, *words: str) -> str:
        command = [str(self.tidemark), *words, self.pid]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise ChildProcessError(done.stderr)
        return done.stdout

    def counts(self) -> dict[str, int]:
        report = json.loads(self.command("report", "--json"))
        kernels = report["kernels"] or {"by_name": [], "dropped_records": 0}
        return {
            "runs": sum(row["runs"] for row in kernels["by_name"]),
            "dropped": kernels["dropped_records"] + report["dropped_events"],
            "allocations": report["allocations"],
        }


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
            players = [(name, trainer) for name, trainer in trainers.items() if load in trainer.way.loads]
            for name, trainer in shuffler.sample(players, len(players)):
                trainer.pin(stage)
                trainer.ask(load)
                results.samples[name][load].append(float(trainer.answer()))
                trainer.pin(wings)
        results.rounds += 1


def measure_trainers(tidemark: Path, stack: ExitStack, results: Results, deadline: float) -> None:
    trainers = {name: Trainer(way, tidemark, stack) for name, way in WAYS.items()}
    for trainer in trainers.values():
        for load in trainer.way.loads:
            trainer.ask(load)
    for name, trainer in trainers.items():
        trainer.pid, backend, results.device = trainer.answer().split(" ", 2)
        if backend != trainer.way.backend:
            raise ChildProcessError(f"{name}: PyTorch has taken the backend {backend}")
        for _ in trainer.way.loads:
            trainer.answer()
    trainers[SWITCHED_OFF].command("kernels", "off")

    before = {name: trainers[name].counts() for name in (SWITCHED_OFF, TRACED, ASYNC_WATCHED)}
    take_turns(trainers, results, deadline)
    for name, earlier in before.items():
        for figure, count in trainers[name].counts().items():
            results.samples[name][figure].append(count - earlier[figure])


def compare_runs(tidemark: Path, seconds: float) -> Results:
    results = Results()
    try:
        with ExitStack() as stack:
            measure_trainers(tidemark, stack, results, time.monotonic() + seconds)
    except OSError as error:
        return Results(device=results.device, failures={"ResNet-50": str(error)})
    return results


def added_quartiles(results: Results, name: str, load: str) -> list[float]:
    """Of the time that a way adds to its baseline, as a share, within each round."""
    times, alone = (results.samples[each][load] for each in (name, WAYS[name].baseline or name))
    return statistics.quantiles(ours / theirs - 1 for ours, theirs in zip(times, alone, strict=True))


def overhead_rows(results: Results, load: str) -> Iterator[Row]:
    yield [f"{load}, batch {LOADS[load][0]}", "ms a step", "Added", "Middle half", "Over all rounds"]
    for name, way in WAYS.items():
        if load not in way.loads:
            continue
        times = results.samples[name][load]
        step = f"{statistics.median(times) * 1e3:.2f}"
        if way.baseline is None:
            yield [name, step, "", "", ""]
            continue
        low, added, high = added_quartiles(results, name, load)
        overall = sum(times) / sum(results.samples[way.baseline][load]) - 1
        yield [name, step, f"{added:+.1%}", f"{low:+.1%} to {high:+.1%}", f"{overall:+.1%}"]


def bar_rows(results: Results) -> Iterator[Row]:
    def count_bar(title: str, name: str, figure: str, *, is_wanted: bool) -> Row:
        goal = "some" if is_wanted else "0"
        return bar(title, goal, results.median(name, figure), "{:,.0f}", lambda count: (count > 0) == is_wanted)

    yield ["During the rounds", "Bar", "Measured", ""]
    for (name, load), most in BARS.items():
        _, added, _ = added_quartiles(results, name, load)
        yield bar(f"{load}: {name}", f"at most {most:+.0%}", added, "{:+.1%}", partial(operator.ge, most))
    yield count_bar("Runs traced with --kernels", TRACED, "runs", is_wanted=True)
    yield count_bar("Records and events dropped with --kernels", TRACED, "dropped", is_wanted=False)
    yield count_bar("Runs traced after switching off", SWITCHED_OFF, "runs", is_wanted=False)
    yield count_bar("Allocations entered on cudaMallocAsync", ASYNC_WATCHED, "allocations", is_wanted=True)
    yield count_bar("Events dropped on cudaMallocAsync", ASYNC_WATCHED, "dropped", is_wanted=False)


def figures(results: Results) -> str:
    if results.failures:
        return "\n\n".join(format_failures(results))
    method = (
        f"A ResNet-50 training step in {results.rounds} interleaved rounds. "
        '"Added" is the median of the rounds, each against its own step alone.'
    )
    return format_figures(results, method, *(overhead_rows(results, load) for load in LOADS))


def format_run_comparison(results: Results) -> str:
    return figures(results) if results.failures else f"{figures(results)}\n\n{format_table(bar_rows(results))}"
