"""Measures what `tidemark run` adds to a ResNet-50 training step and to one tensor, and turns that into Markdown.

Each way of running has one warm process, and they take short turns. A second plain one shows how much is noise.
Two more have PyTorch's cudaMallocAsync backend, with which every tensor is a driver call for the ledger to enter.
Meanwhile one more takes a million steps, to show that neither its recording nor its memory keeps growing.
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
TENSORS_ALONE = "Tensors alone"
TENSORS_WATCHED = "Tensors under tidemark run"
TENSORS_IN_HISTORY = "Tensors under PyTorch's recorder"
LONG_RUN = "A million steps"

GPU_BOUND = "GPU-bound"
LAUNCH_BOUND = "Launch-bound"
ONE_TENSOR = "One tensor"
# A batch's size, and the steps in a turn; or a stack's depth, and the tensors in a turn.
LOADS = {GPU_BOUND: (128, 1), LAUNCH_BOUND: (4, 2), ONE_TENSOR: (50, 4000)}
TRAINING = (GPU_BOUND, LAUNCH_BOUND)
LEAST_ROUNDS = 12  # however long the processes have taken to start
BARS = {
    (WATCHED, GPU_BOUND): 0.005,
    (WATCHED, LAUNCH_BOUND): 0.03,
    (ASYNC_WATCHED, LAUNCH_BOUND): 0.05,
    (TRACED, GPU_BOUND): 0.02,
}
MOST_OF_PYTORCHS_COST = 0.2
MIB = 1 << 20
LONG_RUN_STEPS = 1_000_000
LONG_RUN_LIMIT = 4 * MIB
MOST_GROWTH = 8 * MIB


@dataclass(frozen=True)
class Way:
    launcher: tuple[str, ...] = ()  # what follows `tidemark`, if it runs under that
    baseline: str | None = ALONE
    backend: str = "native"
    loads: tuple[str, ...] = TRAINING
    program: tuple[str, ...] = ("resnet_steps.py",)  # with its arguments


WAYS = {
    ALONE: Way(baseline=None),
    CONTROL: Way(),
    WATCHED: Way(("run",)),
    TRACED: Way(("run", "--kernels")),
    SWITCHED_OFF: Way(("run", "--kernels")),
    ASYNC_ALONE: Way(baseline=None, backend="cudaMallocAsync", loads=(LAUNCH_BOUND,)),
    ASYNC_WATCHED: Way(("run",), ASYNC_ALONE, "cudaMallocAsync", (LAUNCH_BOUND,)),
    TENSORS_ALONE: Way(baseline=None, loads=(ONE_TENSOR,), program=("tensor_steps.py",)),
    TENSORS_WATCHED: Way(("run",), TENSORS_ALONE, loads=(ONE_TENSOR,), program=("tensor_steps.py",)),
    TENSORS_IN_HISTORY: Way((), TENSORS_ALONE, loads=(ONE_TENSOR,), program=("tensor_steps.py", "history")),
    LONG_RUN: Way(
        ("run", f"--record-limit={LONG_RUN_LIMIT}"), None, loads=(), program=("tensor_steps.py", str(LONG_RUN_STEPS))
    ),
}


class Trainer:
    """A process that runs a way's program. If it fails, ChildProcessError has what it wrote to standard error."""

    def __init__(self, way: Way, tidemark: Path, stack: ExitStack) -> None:
        self.way = way
        self.tidemark = tidemark
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(("TIDEMARK_", "PYTORCH_"))}
        self.environment = inherited | {"PYTHONHASHSEED": "0"}
        if way.backend != Way.backend:
            self.environment["PYTORCH_CUDA_ALLOC_CONF"] = f"backend:{way.backend}"
        self.errors = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        # Those that take turns keep the temporary recording that a plain run has.
        self.recording = Path(stack.enter_context(tempfile.TemporaryDirectory()), "run.tidemark")
        record = [] if way.loads else [f"--record={self.recording}"]
        launcher = [str(tidemark), *way.launcher, *record, "--"] if way.launcher else []
        script, *arguments = way.program
        command = [*launcher, sys.executable, str(Path(__file__).with_name(script)), *arguments]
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

    before = {name: trainers[name].counts() for name in (SWITCHED_OFF, TRACED, ASYNC_WATCHED, TENSORS_WATCHED)}
    take_turns(trainers, results, deadline)
    for name, earlier in before.items():
        for figure, count in trainers[name].counts().items():
            results.samples[name][figure].append(count - earlier[figure])

    long_run = trainers[LONG_RUN]
    results.samples[LONG_RUN]["resident"] = [float(long_run.answer()) for _ in range(10)]
    results.samples[LONG_RUN]["recorded"].append(long_run.recording.stat().st_size)
    for figure, count in long_run.counts().items():
        results.samples[LONG_RUN][figure].append(count)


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


def added_seconds(results: Results, name: str) -> float:
    times, alone = (results.samples[each][ONE_TENSOR] for each in (name, TENSORS_ALONE))
    return statistics.median(ours - theirs for ours, theirs in zip(times, alone, strict=True))


def tensor_rows(results: Results) -> Iterator[Row]:
    yield [f"A tensor made and dropped under {LOADS[ONE_TENSOR][0]} frames", "ns", "Added"]
    titles = {
        TENSORS_ALONE: ALONE,
        TENSORS_WATCHED: WATCHED,
        TENSORS_IN_HISTORY: '_record_memory_history(stacks="python")',
    }
    for name, title in titles.items():
        added = f"{added_seconds(results, name) * 1e9:+,.0f}" if name != TENSORS_ALONE else ""
        yield [title, f"{statistics.median(results.samples[name][ONE_TENSOR]) * 1e9:,.0f}", added]


def long_run_rows(results: Results) -> Iterator[Row]:
    def mebibytes(title: str, size: float, most: int) -> Row:
        return bar(title, f"at most {most // MIB} MiB", size / MIB, "{:.1f} MiB", partial(operator.ge, most / MIB))

    samples = results.samples[LONG_RUN]
    yield [f"{LONG_RUN_STEPS:,} optimizer steps", "Bar", "Measured", ""]
    yield mebibytes("The recording, under that limit", samples["recorded"][0], LONG_RUN_LIMIT)
    first, *later = samples["resident"]
    yield mebibytes("Growth in resident memory after the first tenth", max(later) - first, MOST_GROWTH)
    yield bar("Events dropped", "0", samples["dropped"][0], "{:,.0f}", operator.not_)


def bar_rows(results: Results) -> Iterator[Row]:
    def count_bar(title: str, name: str, figure: str, *, is_wanted: bool) -> Row:
        goal = "some" if is_wanted else "0"
        return bar(title, goal, results.median(name, figure), "{:,.0f}", lambda count: (count > 0) == is_wanted)

    yield ["During the rounds", "Bar", "Measured", ""]
    for (name, load), most in BARS.items():
        _, added, _ = added_quartiles(results, name, load)
        yield bar(f"{load}: {name}", f"at most {most:+.1%}", added, "{:+.1%}", partial(operator.ge, most))
    share = added_seconds(results, TENSORS_WATCHED) / added_seconds(results, TENSORS_IN_HISTORY)
    most = MOST_OF_PYTORCHS_COST
    yield bar(
        "Time added to a tensor ÷ PyTorch's recorder's", f"at most {most}", share, "{:.2f}", partial(operator.ge, most)
    )
    yield count_bar("Tensors recorded", TENSORS_WATCHED, "allocations", is_wanted=True)
    yield count_bar("Events of tensors dropped", TENSORS_WATCHED, "dropped", is_wanted=False)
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
    steps = (overhead_rows(results, load) for load in TRAINING)
    return format_figures(results, method, *steps, tensor_rows(results), long_run_rows(results))


def format_run_comparison(results: Results) -> str:
    return figures(results) if results.failures else f"{figures(results)}\n\n{format_table(bar_rows(results))}"
