"""Measures what `tidemark run` adds to a ResNet-50 training step, a decoded token and one tensor, as Markdown.

Two processes that run the same way differ by a percent or two for their whole lives. So each way has several warm
processes, each in a team with one of every other way, and a team's members take short turns one after another. A second
plain way is the control. Two more have PyTorch's cudaMallocAsync backend, with which every tensor is a driver call for
the ledger to enter. Meanwhile one process takes a million steps, to show that neither its recording nor its memory
keeps growing.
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
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from comparison import Row, bar, format_failures, format_figures, format_table
from ranking import Match
from samples import Estimate, Results, estimate

ALONE = "Alone"
CONTROL = "Alone again, as a control"
WATCHED = "tidemark run"
TRACED = "tidemark run --kernels"
SWITCHED_OFF = "The same, after tidemark kernels off"
ASYNC_ALONE = "Alone, on cudaMallocAsync"
ASYNC_WATCHED = "tidemark run, on cudaMallocAsync"
DECODE_ALONE = "Alone, replaying a graph"
DECODE_WATCHED = "tidemark run, replaying a graph"
TENSORS_ALONE = "Tensors alone"
TENSORS_WATCHED = "Tensors under tidemark run"
TENSORS_IN_HISTORY = "Tensors under PyTorch's recorder"
LONG_RUN = "A million steps"

GPU_BOUND = "GPU-bound"
LAUNCH_BOUND = "Launch-bound"
DECODE = "Decoding"
ONE_TENSOR = "One tensor"
# A batch's size, and the steps in a turn; or a stack's depth, and the tensors in a turn.
LOADS = {GPU_BOUND: (128, 1), LAUNCH_BOUND: (4, 2), DECODE: (1, 12), ONE_TENSOR: (50, 4000)}
TRAINING = (GPU_BOUND, LAUNCH_BOUND)
# In their order, with their shares of the time. Only the first team has room on the GPU for the large batch.
SCHEDULE = {ONE_TENSOR: 0.1, DECODE: 0.05, LAUNCH_BOUND: 0.75, GPU_BOUND: 0.1}
LEAST_ROUNDS = 5  # however long the processes have taken to start
FEW_TEAMS = 3  # enough for a way whose cost is far from its bar, or whose processes hardly differ
BARS = {
    (WATCHED, GPU_BOUND): 0.005,
    (WATCHED, LAUNCH_BOUND): 0.03,
    (ASYNC_WATCHED, LAUNCH_BOUND): 0.03,
    (DECODE_WATCHED, DECODE): 0.03,
    (TRACED, GPU_BOUND): 0.02,
}
MOST_OF_PYTORCHS_COST = 0.2
MIB = 1 << 20
LONG_RUN_STEPS = 1_000_000
LONG_RUN_LIMIT = 4 * MIB
MOST_GROWTH = 8 * MIB


@dataclass(frozen=True)
class Way:
    part: str  # its name on the command line
    launcher: tuple[str, ...] = ()  # what follows `tidemark`, if it runs under that
    baseline: str | None = ALONE
    backend: str = "native"
    loads: tuple[str, ...] = TRAINING
    program: tuple[str, ...] = ("resnet_steps.py",)  # with its arguments


DECODE_STEPS = "decode_steps.py"
TENSOR_STEPS = "tensor_steps.py"
WAYS = {
    ALONE: Way("step", baseline=None),
    CONTROL: Way("control"),
    WATCHED: Way("step", ("run",)),
    TRACED: Way("kernels", ("run", "--kernels")),
    SWITCHED_OFF: Way("kernels", ("run", "--kernels")),
    ASYNC_ALONE: Way("async", (), None, "cudaMallocAsync", (LAUNCH_BOUND,)),
    ASYNC_WATCHED: Way("async", ("run",), ASYNC_ALONE, "cudaMallocAsync", (LAUNCH_BOUND,)),
    DECODE_ALONE: Way("decode", (), None, loads=(DECODE,), program=(DECODE_STEPS,)),
    DECODE_WATCHED: Way("decode", ("run",), DECODE_ALONE, loads=(DECODE,), program=(DECODE_STEPS,)),
    TENSORS_ALONE: Way("tensor", (), None, loads=(ONE_TENSOR,), program=(TENSOR_STEPS,)),
    TENSORS_WATCHED: Way("tensor", ("run",), TENSORS_ALONE, loads=(ONE_TENSOR,), program=(TENSOR_STEPS,)),
    TENSORS_IN_HISTORY: Way("tensor", (), TENSORS_ALONE, loads=(ONE_TENSOR,), program=(TENSOR_STEPS, "history")),
    LONG_RUN: Way(
        "long", ("run", f"--record-limit={LONG_RUN_LIMIT}"), None, loads=(), program=(TENSOR_STEPS, str(LONG_RUN_STEPS))
    ),
}
PARTS = tuple(dict.fromkeys(way.part for way in WAYS.values()))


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

    def pin(self, stage: list[int], wings: list[int]) -> None:
        """The main thread and autograd's go on the stage. They never run at once."""
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(ProcessLookupError, FileNotFoundError):
                is_timed = thread.name == self.pid or (thread / "comm").read_text().startswith("pt_autograd")
                os.sched_setaffinity(int(thread.name), stage if is_timed and self.way.loads else wings)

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
            "copies": sum(row["copies"] for row in report["copies"]),
        }


Team: TypeAlias = dict[str, Trainer]


def sample_key(load: str, team: int) -> str:
    return f"{load}/{team}" if team > 0 else load


def members(teams: Iterable[Team]) -> list[Trainer]:
    return [trainer for team in teams for trainer in team.values()]


def line_up(parts: Collection[str], team_count: int) -> list[list[str]]:
    """The ways in each team."""
    sizes = {"step": team_count, "control": team_count, "async": team_count, "long": 1}
    teams = []
    for team in range(team_count):
        chosen = [name for name, way in WAYS.items() if way.part in parts and team < sizes.get(way.part, FEW_TEAMS)]
        teams.append([name for name in WAYS if name in chosen or any(WAYS[one].baseline == name for one in chosen)])
    return teams


def warm_up(trainers: list[Trainer], results: Results) -> None:
    for trainer in trainers:
        if trainer.way.loads:
            trainer.ask(trainer.way.loads[-1])
    for trainer in trainers:
        trainer.pid, backend, results.device = trainer.answer().split(" ", 2)
        if backend != trainer.way.backend:
            raise ChildProcessError(f"PyTorch has taken the backend {backend}, and not {trainer.way.backend}")
        if trainer.way.loads:
            trainer.answer()


def dismiss(trainers: list[Trainer], cpus: list[int]) -> None:
    """All at once, as each takes a second or two to exit."""
    for trainer in trainers:
        with suppress(OSError):
            trainer.pin(cpus, cpus)
        if trainer.process.stdin:
            with suppress(BrokenPipeError):
                trainer.process.stdin.close()
    for trainer in trainers:
        trainer.process.wait()


def take_turns(teams: list[Team], load: str, results: Results, deadline: float) -> None:
    shuffler = random.Random(1)
    rounds = 0
    while rounds < LEAST_ROUNDS or time.monotonic() < deadline:
        for number, team in enumerate(teams):
            players = [name for name, trainer in team.items() if load in trainer.way.loads]
            for name in shuffler.sample(players, len(players)):
                team[name].ask(load)
                results.samples[name][sample_key(load, number)].append(float(team[name].answer()))
        rounds += 1
    results.rounds += rounds


def measure_teams(teams: list[Team], cpus: list[int], results: Results, deadline: float) -> None:
    warm_up(members(teams), results)
    for team in teams:
        if SWITCHED_OFF in team:
            team[SWITCHED_OFF].command("kernels", "off")
    first = teams[0]
    counted = (SWITCHED_OFF, TRACED, ASYNC_WATCHED, DECODE_WATCHED, TENSORS_WATCHED)
    before = {name: first[name].counts() for name in counted if name in first}

    # Every turn is on one CPU, which never idles. In a virtual machine, an idle one wakes up at another speed.
    stage, wings = cpus[-1:], cpus[:-1] or cpus
    os.sched_setaffinity(0, stage)
    for trainer in members(teams):
        trainer.pin(stage, wings)
    shares = {load: share for load, share in SCHEDULE.items() if any(load in WAYS[name].loads for name in first)}
    for load in list(shares):
        if load == GPU_BOUND:
            dismiss(members(teams[1:]), wings)
        now = time.monotonic()
        end = now + (deadline - now) / sum(shares.values()) * shares.pop(load)
        take_turns([first] if load == GPU_BOUND else teams, load, results, end)

    for name, earlier in before.items():
        for figure, count in first[name].counts().items():
            results.samples[name][figure].append(count - earlier[figure])
    if LONG_RUN in first:
        measure_long_run(first[LONG_RUN], results)


def measure_long_run(trainer: Trainer, results: Results) -> None:
    samples = results.samples[LONG_RUN]
    samples["resident"] = [float(trainer.answer()) for _ in range(10)]
    samples["recorded"].append(trainer.recording.stat().st_size)
    for figure, count in trainer.counts().items():
        samples[figure].append(count)


def compare_runs(tidemark: Path, parts: Collection[str], team_count: int, seconds: float) -> Results:
    deadline = time.monotonic() + seconds
    cpus = sorted(os.sched_getaffinity(0))
    results = Results()
    try:
        with ExitStack() as stack:
            teams = [
                {name: Trainer(WAYS[name], tidemark, stack) for name in names} for names in line_up(parts, team_count)
            ]
            stack.callback(dismiss, members(teams), cpus)
            measure_teams(teams, cpus, results, deadline)
    except OSError as error:
        return Results(device=results.device, failures={"ResNet-50": str(error)})
    return results


def times_by_team(results: Results, name: str, load: str) -> list[list[float]]:
    samples = results.samples.get(name, {})
    return [times for team in range(len(samples)) if (times := samples.get(sample_key(load, team)))]


def typical_time(results: Results, name: str, load: str) -> float:
    return statistics.mean(map(statistics.median, times_by_team(results, name, load)))


def compared(results: Results, name: str, load: str, compare: Callable[[float, float], float]) -> list[float]:
    """For each team, the median over its rounds of a way against its baseline. A lone team's rounds are divided up."""
    ours, theirs = (times_by_team(results, each, load) for each in (name, WAYS[name].baseline or name))
    groups = [list(map(compare, *pair)) for pair in zip(ours, theirs, strict=False)]
    if len(groups) == 1:
        size = len(groups[0]) // LEAST_ROUNDS
        groups = [groups[0][block * size : (block + 1) * size] for block in range(LEAST_ROUNDS)]
    return [statistics.median(group) for group in groups]


def added_share(results: Results, name: str, load: str) -> Estimate:
    return estimate(compared(results, name, load, lambda ours, theirs: ours / theirs - 1))


def overhead_rows(results: Results, load: str) -> Iterator[Row]:
    yield [f"{load}, batch {LOADS[load][0]}", "Processes", "Turns each", "ms a step", "Added", "95% interval"]
    digits = 3 if load == DECODE else 2
    for name, way in WAYS.items():
        if teams := times_by_team(results, name, load):
            row = [name, str(len(teams)), str(len(teams[0])), f"{typical_time(results, name, load) * 1e3:.{digits}f}"]
            added = added_share(results, name, load)
            yield [*row, f"{added.value:+.1%}", added.interval("+.1%")] if way.baseline else [*row, "", ""]


def added_nanoseconds(results: Results, name: str) -> Estimate:
    return estimate(compared(results, name, ONE_TENSOR, lambda ours, theirs: (ours - theirs) * 1e9))


def tensor_rows(results: Results) -> Iterator[Row]:
    yield [f"A tensor made and dropped under {LOADS[ONE_TENSOR][0]} frames", "ns", "Added", "95% interval"]
    titles = {
        TENSORS_ALONE: ALONE,
        TENSORS_WATCHED: WATCHED,
        TENSORS_IN_HISTORY: '_record_memory_history(stacks="python")',
    }
    for name, title in titles.items():
        row = [title, f"{typical_time(results, name, ONE_TENSOR) * 1e9:,.0f}"]
        added = added_nanoseconds(results, name)
        yield [*row, f"{added.value:+,.0f}", added.interval("+,.0f")] if WAYS[name].baseline else [*row, "", ""]


def long_run_rows(results: Results) -> Iterator[Row]:
    def mebibytes(title: str, size: float, most: int) -> Row:
        return bar(title, f"at most {most // MIB} MiB", size / MIB, "{:.1f} MiB", partial(operator.ge, most / MIB))

    samples = results.samples[LONG_RUN]
    yield [f"{LONG_RUN_STEPS:,} optimizer steps", "Bar", "Measured", ""]
    yield mebibytes("The recording, under that limit", samples["recorded"][0], LONG_RUN_LIMIT)
    first, *later = samples["resident"]
    yield mebibytes("Growth in resident memory after the first tenth", max(later) - first, MOST_GROWTH)
    yield bar("Events dropped", "0", samples["dropped"][0], "{:,.0f}", operator.not_)


#: The title, the way and the figure, and whether there should be any.
COUNT_BARS = (
    ("Tensors recorded", TENSORS_WATCHED, "allocations", True),
    ("Events of tensors dropped", TENSORS_WATCHED, "dropped", False),
    ("Runs traced with --kernels", TRACED, "runs", True),
    ("Records and events dropped with --kernels", TRACED, "dropped", False),
    ("Runs traced after switching off", SWITCHED_OFF, "runs", False),
    ("Allocations entered on cudaMallocAsync", ASYNC_WATCHED, "allocations", True),
    ("Events dropped on cudaMallocAsync", ASYNC_WATCHED, "dropped", False),
    ("Copies of tokens entered", DECODE_WATCHED, "copies", True),
)


def bar_rows(results: Results) -> Iterator[Row]:
    yield ["During the rounds", "Bar", "Measured", ""]
    for (name, load), most in BARS.items():
        if name in results.samples:
            added = added_share(results, name, load).value
            yield bar(f"{load}: {name}", f"at most {most:+.1%}", added, "{:+.1%}", partial(operator.ge, most))
    if TENSORS_WATCHED in results.samples:
        ours, theirs = (added_nanoseconds(results, name).value for name in (TENSORS_WATCHED, TENSORS_IN_HISTORY))
        title, most = "Time added to a tensor ÷ PyTorch's recorder's", MOST_OF_PYTORCHS_COST
        yield bar(title, f"at most {most}", ours / theirs, "{:.2f}", partial(operator.ge, most))
    for title, name, figure, is_wanted in COUNT_BARS:
        if name in results.samples:
            goal, is_met = ("some", operator.truth) if is_wanted else ("0", operator.not_)
            yield bar(title, goal, results.median(name, figure), "{:,.0f}", is_met)


def figures(results: Results) -> str:
    if results.failures:
        return "\n\n".join(format_failures(results))
    method = 'A ResNet-50 training step, in interleaved turns. "Added" compares each turn with a plain one beside it.'
    measured = [load for load in (*TRAINING, DECODE) if any(times_by_team(results, name, load) for name in WAYS)]
    if DECODE in measured:
        method += " Decoding replays the graph of an 8-layer Llama's step, and copies each token to the host."
    tables = [overhead_rows(results, load) for load in measured]
    if TENSORS_ALONE in results.samples:
        tables.append(tensor_rows(results))
    if LONG_RUN in results.samples:
        tables.append(long_run_rows(results))
    return format_figures(results, method, *tables)


def matches(results: Results) -> Iterator[Match]:
    """Nothing is faster than not watching, so that is the peer."""
    for name, way in WAYS.items():
        for load in way.loads:
            if way.launcher and way.baseline and times_by_team(results, name, load):
                alone = 1e6 * typical_time(results, way.baseline, load)
                watched = alone * (1 + added_share(results, name, load).value)
                yield Match(name, load, "µs", watched, "not watching", alone)


def format_run_comparison(results: Results) -> str:
    return figures(results) if results.failures else f"{figures(results)}\n\n{format_table(bar_rows(results))}"
