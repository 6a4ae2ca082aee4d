#!/usr/bin/env python3
"""Train with Tidemark as PyTorch's allocator and with PyTorch's own, and print the comparison as Markdown.

It needs a GPU with 70 GiB free, PyTorch, torchvision and transformers. An allocator lasts as long as its process, so
each contender is a process that stays warm, and they take turns on the GPU in short rounds.
"""

import argparse
import importlib.util
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import training_workloads
from comparison import EXPANDABLE, PYTORCH, TIDEMARK
from samples import Results, add_json_option, describe_machine, save
from training_comparison import (
    CONTROL,
    LIMIT_MIB,
    SIZES,
    STEPS_A_ROUND,
    format_training_comparison,
    limited,
    step_case,
    unlimited,
)
from training_workloads import Steps

HERE = Path(__file__).resolve().parent
GPT2 = "transformers.models.gpt2.modeling_gpt2"
PACKAGES = {"ResNet-50": "torchvision", "GPT-2": GPT2}

# Those of traces/gpt2_train_varlen.csv.zst.
LENGTHS = [282, 532, 794, 177, 202, 968, 676, 224, 502, 724, 187, 647]
LENGTHS += [347, 166, 216, 572, 556, 199, 374, 220, 692, 562, 188, 974]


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


def compare_steps(model: str, group: Group, results: Results) -> None:
    together(group, "build", model, True)
    for size in SIZES[model][1]:
        together(group, "train", [size] * STEPS_A_ROUND)
        turns = take_turns(group, [size] * STEPS_A_ROUND, results.rounds)
        if len(turns) < len(group):
            sys.exit(f"{model} ran out of memory: the GPU has too little free")
        case = step_case(model, size)
        for name, rounds in turns.items():
            results.samples[name][f"{case}/seconds"] = [steps.seconds_each for steps in rounds]
        pairs = zip(turns[TIDEMARK], turns[PYTORCH], strict=True)
        results.samples[TIDEMARK][f"{case}/same_losses"] = [int(ours.losses == theirs.losses) for ours, theirs in pairs]


def compare_lengths(group: Group, passes: int, results: Results) -> None:
    together(group, "build", "GPT-2", False)
    first_pass = together(group, "train", LENGTHS)
    turns = take_turns({name: group[name] for name in group if first_pass[name]}, LENGTHS, passes)
    for name, (live, reserved) in together(group, "peaks").items():
        results.samples[name]["lengths/seconds"] = [steps.seconds_each for steps in turns.get(name, [])]
        results.samples[name]["lengths/live_mib"] = [live]
        results.samples[name]["lengths/reserved_mib"] = [reserved]


def compare_streams(group: Group, results: Results) -> None:
    together(group, "use_streams_in_turn", 8, 4)
    for name, (_, reserved) in together(group, "peaks").items():
        results.samples[name]["streams/reserved_mib"] = [reserved]


def compare(rounds: int, passes: int) -> Results:
    trios = {
        model: {name: Contender(name, package, deterministic=True) for name in (TIDEMARK, PYTORCH, CONTROL)}
        for model, package in PACKAGES.items()
    }
    with_limit = {limited(name): Contender(name, GPT2) for name in (TIDEMARK, PYTORCH, EXPANDABLE)}
    lengths = with_limit | {unlimited(name): Contender(name, GPT2) for name in (TIDEMARK, EXPANDABLE)}
    streams = {name: Contender(name) for name in (TIDEMARK, PYTORCH)}
    for group in (*trios.values(), lengths, streams):
        for contender in group.values():
            contender.started.result()

    results = Results(rounds=rounds)
    for model, group in trios.items():
        with ending(group):
            compare_steps(model, group, results)
    with ending(lengths):
        together(with_limit, "set_limit", LIMIT_MIB)
        compare_lengths(lengths, passes, results)
    with ending(streams):
        compare_streams(streams, results)
        results.device = together(streams, "describe")[PYTORCH]
    return results


def main() -> None:
    prefix = HERE.parent / "build" if HERE.name == "benchmarks" else HERE.parents[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="for each model and size (default: 15)")
    parser.add_argument("--passes", type=int, default=3, help="over the varying lengths, once warm (default: 3)")
    parser.add_argument("--prefix", type=Path, default=prefix, help="where Tidemark is built or unpacked")
    add_json_option(parser)
    arguments = parser.parse_args()

    if min(arguments.rounds, arguments.passes) < 1:
        parser.error("--rounds and --passes must be at least 1")
    sys.path.insert(0, str(arguments.prefix / "share/tidemark/python"))
    for package in ("tidemark", "torch", "torchvision", "transformers"):
        if not importlib.util.find_spec(package):
            parser.error(f"{sys.executable} does not find {package}")
    results = compare(arguments.rounds, arguments.passes)
    describe_machine(results, arguments.prefix)
    if arguments.json:
        save(results, arguments.json)
    print(format_training_comparison(results))


if __name__ == "__main__":
    main()
