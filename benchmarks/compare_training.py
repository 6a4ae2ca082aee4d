#!/usr/bin/env python3
"""Train with Tidemark as PyTorch's allocator and with PyTorch's own, and print the comparison as Markdown.

It needs a GPU with 60 GiB free, PyTorch, torchvision and transformers. An allocator lasts as long as its process, so
each contender is a process that stays warm, and they take turns on the GPU in short rounds.
"""

import argparse
import importlib.util
import multiprocessing
import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import training_workloads
from comparison import EXPANDABLE, PYTORCH, TIDEMARK, Row, bar, format_table
from training_workloads import Steps

HERE = Path(__file__).resolve().parent
CONTROL = "PyTorch again"
STEPS_A_ROUND = 3
GPT2 = "transformers.models.gpt2.modeling_gpt2"

# The package that a model needs, and the sizes to run. The first is held to the bar; the host holds up the second.
MODELS = {
    "ResNet-50": ("torchvision", "batch", (96, 8)),
    "GPT-2": (GPT2, "length", (1024, 128)),
}

# Those of traces/gpt2_train_varlen.csv.zst.
LENGTHS = [282, 532, 794, 177, 202, 968, 676, 224, 502, 724, 187, 647]
LENGTHS += [347, 166, 216, 572, 556, 199, 374, 220, 692, 562, 188, 974]
LIMIT_MIB = 12_800


class Contender:
    """A process that imports its packages at once, and leaves the GPU alone until it is given work."""

    def __init__(self, allocator: str, *packages: str, deterministic: bool = False) -> None:
        variables = {
            "TIDEMARK_TIMING": "on",
            "PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{allocator == EXPANDABLE}",
        }
        if deterministic:
            variables["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.started = self.process.submit(training_workloads.start, allocator == TIDEMARK, variables, packages)

    def begin(self, method: str, *arguments: object) -> Future[Any]:
        return self.process.submit(training_workloads.call, method, *arguments)


Group = dict[str, Contender]


@dataclass
class Report:
    tables: list[list[Row]] = field(default_factory=list)
    bars: list[Row] = field(default_factory=lambda: [["Tidemark, timing on", "Bar", "Measured", ""]])

    def fact(self, title: str, goal: bool, measured: bool) -> None:
        words = {True: "yes", False: "no"}
        self.bars.append([title, words[goal], words[measured], "met" if goal == measured else "**missed**"])


def together(group: Group, method: str, *arguments: object) -> dict[str, Any]:
    """For what is not timed."""
    calls = {name: contender.begin(method, *arguments) for name, contender in group.items()}
    return {name: call.result() for name, call in calls.items()}


@contextmanager
def ending(group: Group) -> Iterator[None]:
    """The next group needs the memory."""
    try:
        yield
    finally:
        for contender in group.values():
            contender.process.shutdown()


def take_turns(group: Group, sizes: Sequence[int], rounds: int) -> dict[str, list[Steps]]:
    """Each round has another order. A contender that runs out of memory is left out of the result."""
    results: dict[str, list[Steps]] = {name: [] for name in group}
    for index in range(rounds):
        names = list(results)
        for name in names[index % len(names) :] + names[: index % len(names)]:
            if steps := group[name].begin("train", sizes).result():
                results[name].append(steps)
            else:
                del results[name]
    return results


def milliseconds(rounds: list[Steps]) -> str:
    return f"{statistics.median(steps.seconds_each for steps in rounds) * 1e3:.1f}"


def excess(ours: list[Steps], theirs: list[Steps]) -> float:
    """From the ratio within each round, which a drift of the machine leaves alone."""
    return statistics.median(a.seconds_each / b.seconds_each for a, b in zip(ours, theirs, strict=True)) - 1


def compare_steps(model: str, group: Group, rounds: int, report: Report) -> Iterator[Row]:
    _, dimension, sizes = MODELS[model]
    together(group, "build", model, True)
    for size in sizes:
        together(group, "train", [size] * STEPS_A_ROUND)
        results = take_turns(group, [size] * STEPS_A_ROUND, rounds)
        if len(results) < len(group):
            sys.exit(f"{model} ran out of memory: the GPU has too little free")
        ours, control = (excess(results[name], results[PYTORCH]) for name in (TIDEMARK, CONTROL))
        title = f"{model}, {dimension} {size:,}"
        yield [title, *(milliseconds(results[name]) for name in group), f"{ours:+.2%}", f"{control:+.2%}"]

        if size == sizes[0]:
            report.bars.append(bar(f"{title}: step time", "at most +1%", ours, "{:+.2%}", lambda value: value <= 0.01))
        losses = [[steps.losses for steps in results[name]] for name in (TIDEMARK, PYTORCH)]
        report.fact(f"{title}: the same {rounds * STEPS_A_ROUND} losses", True, losses[0] == losses[1])


def compare_lengths(limited: Group, unlimited: Group, rounds: int, report: Report) -> None:
    together(limited, "set_limit", LIMIT_MIB)
    group = {f"{name}, in {LIMIT_MIB:,} MiB": each for name, each in limited.items()}
    group |= {f"{name}, no limit": each for name, each in unlimited.items()}
    together(group, "build", "GPT-2", False)
    first_pass = together(group, "train", LENGTHS)
    results = take_turns({name: group[name] for name in group if first_pass[name]}, LENGTHS, rounds)

    table = [["GPT-2 on varying lengths", "ms a step", "Peak live, MiB", "Peak reserved, MiB"]]
    for name, (live, reserved) in together(group, "peaks").items():
        figures = [milliseconds(results[name]), f"{live:,}", f"{reserved:,}"] if name in results else ["OOM", "", ""]
        table.append([name, *figures])
    report.tables.append(table)
    title = f"GPT-2 on varying lengths completes in {LIMIT_MIB:,} MiB"
    report.fact(title, True, f"{TIDEMARK}, in {LIMIT_MIB:,} MiB" in results)


def compare_streams(group: Group, report: Report) -> None:
    together(group, "use_streams_in_turn", 8, 4)
    reserved = {name: peaks[1] / 1024 for name, peaks in together(group, "peaks").items()}
    title = "4 GiB on each of 8 streams in turn"
    report.tables.append([[title, "Reserved, GiB"], *([name, f"{size:.2f}"] for name, size in reserved.items())])
    report.bars.append(bar(title, "under 5 GiB", reserved[TIDEMARK], "{:.2f} GiB", lambda value: value < 5))


def compare(rounds: int, passes: int) -> str:
    trios = {
        model: {name: Contender(name, package, deterministic=True) for name in (TIDEMARK, PYTORCH, CONTROL)}
        for model, (package, _, _) in MODELS.items()
    }
    limited = {name: Contender(name, GPT2) for name in (TIDEMARK, PYTORCH, EXPANDABLE)}
    unlimited = {TIDEMARK: Contender(TIDEMARK, GPT2)}
    streams = {name: Contender(name) for name in (TIDEMARK, PYTORCH)}
    for group in (*trios.values(), limited, unlimited, streams):
        for contender in group.values():
            contender.started.result()

    report = Report()
    steps = [["Deterministic, ms a step", TIDEMARK, PYTORCH, CONTROL, "Tidemark's excess", "The control's"]]
    report.tables.append(steps)
    for model, group in trios.items():
        with ending(group):
            steps += compare_steps(model, group, rounds, report)
    with ending(limited), ending(unlimited):
        compare_lengths(limited, unlimited, passes, report)
    with ending(streams):
        compare_streams(streams, report)
        device = together(streams, "describe")[PYTORCH]
    heading = f"{device}: medians of {rounds} rounds of {STEPS_A_ROUND} steps, and of {passes} warm passes."
    return "\n\n".join([heading, *map(format_table, [*report.tables, report.bars])])


def main() -> None:
    prefix = HERE.parent / "build" if HERE.name == "benchmarks" else HERE.parents[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="for each model and size (default: 15)")
    parser.add_argument("--passes", type=int, default=3, help="over the varying lengths, once warm (default: 3)")
    parser.add_argument("--prefix", type=Path, default=prefix, help="where Tidemark is built or unpacked")
    arguments = parser.parse_args()

    if min(arguments.rounds, arguments.passes) < 1:
        parser.error("--rounds and --passes must be at least 1")
    sys.path.insert(0, str(arguments.prefix / "share/tidemark/python"))
    for package in ("tidemark", "torch", "torchvision", "transformers"):
        if not importlib.util.find_spec(package):
            parser.error(f"{sys.executable} does not find {package}")
    print(compare(arguments.rounds, arguments.passes))


if __name__ == "__main__":
    main()
