#!/usr/bin/env python3
"""Compare whole PyTorch workloads on Tidemark and on PyTorch's own allocator, and print the result as Markdown.

They are the ones that ask the most of an allocator: graph trees, empty_cache() in every step, and varying lengths. It
needs a GPU with 70 GiB, PyTorch and transformers, and takes about 80 seconds on 16 cores, half of it to compile.
"""

import argparse
import multiprocessing
import operator
import os
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import drop_in_workloads
from comparison import EXPANDABLE, PYTORCH, TIDEMARK, Row, Section, bar, format_figures, section_rows
from drop_in_workloads import WORKLOADS
from samples import Estimate, Results, add_json_option, describe_machine, estimate, save

HERE = Path(__file__).resolve().parent
#: Every process is forked from one that has imported these. That saves time, and gives all one layout in memory.
PRELOADED = ["torch", "torch._inductor.compile_fx", "transformers.models.llama.modeling_llama"]
VARIABLES = {
    "TIDEMARK_TIMING": "on",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # or an import could start CUDA before the fork
}


@dataclass(frozen=True)
class Plan:
    """How a workload is timed. Identical processes differ, so there are several pairs, with one on each allocator."""

    pairs: int
    rounds: int
    bar: float | None  # how much longer than on PyTorch's default allocator it may take


PLANS = {
    "static-cache generate()": Plan(pairs=8, rounds=15, bar=0.01),
    "reduce-overhead step": Plan(pairs=3, rounds=6, bar=0.01),
    "step with empty_cache()": Plan(pairs=4, rounds=10, bar=0.0),
    "varying lengths": Plan(pairs=1, rounds=3, bar=None),
}

Contenders = list[tuple[str, ProcessPoolExecutor]]


def take_turns(results: Results, workload: str, contenders: Contenders, call: Callable[[], dict[str, float]]) -> None:
    """The two of a pair run one after the other, as the machine's speed drifts. Otherwise the order is random."""
    pairs = [contenders[first : first + 2] for first in range(0, len(contenders), 2)]
    turns = [each for pair in random.sample(pairs, len(pairs)) for each in random.sample(pair, len(pair))]
    figures = {process: process.submit(call).result() for _, process in turns}
    for name, process in contenders:
        for figure, value in figures[process].items():
            results.samples[name][f"{workload}/{figure}"].append(value)


def compare() -> Results:
    """All the processes warm up at once, and then take turns."""
    os.environ.update(VARIABLES)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    contenders = {
        workload: [(name, ProcessPoolExecutor(1, context)) for name in [TIDEMARK, PYTORCH] * plan.pairs + [EXPANDABLE]]
        for workload, plan in PLANS.items()
    }
    started = [
        process.submit(drop_in_workloads.start, workload, name == TIDEMARK, f"expandable_segments:{name == EXPANDABLE}")
        for workload in PLANS
        for name, process in contenders[workload]
    ]
    (device,) = {each.result() for each in started}

    results = Results(device=device)
    for workload, plan in PLANS.items():
        for call in [drop_in_workloads.measure] * plan.rounds + [drop_in_workloads.finish]:
            take_turns(results, workload, contenders[workload], call)
    for workload in PLANS:
        for _, process in contenders[workload]:
            process.shutdown(wait=False)
    return results


def by_process(results: Results, name: str, workload: str, figure: str) -> list[list[float]]:
    samples = results.samples[name]
    processes = len(samples[f"{workload}/replays"])
    return [samples[f"{workload}/{figure}"][first::processes] for first in range(processes)]


def time_excess(results: Results, workload: str) -> Estimate:
    """How much longer Tidemark takes. A pair of processes is one sample, as its rounds are not independent."""
    pairs = zip(*(by_process(results, name, workload, "ms") for name in (TIDEMARK, PYTORCH)), strict=True)
    return estimate([statistics.median(map(operator.truediv, *pair)) - 1 for pair in pairs])


def bar_rows(results: Results) -> Iterator[Row]:
    yield ["Tidemark, timing on", "Bar", "Measured", ""]
    for workload, plan in PLANS.items():
        expected = by_process(results, PYTORCH, workload, "result")[0]
        processes = by_process(results, TIDEMARK, workload, "result")
        differing = sum(one != other for ours in processes for one, other in zip(ours, expected, strict=True))
        yield bar(f"{workload}: rounds with other results", "0", differing, "{}", lambda value: value == 0)
        if plan.bar is not None:
            excess = time_excess(results, workload)
            style = f"{{:+.1%}} ({excess.interval('+.1%')})"
            yield bar(f"{workload}: time", f"at most {plan.bar:+.0%}", excess.value, style, plan.bar.__ge__)
        ours, *theirs = (
            max(results.samples[name][f"{workload}/reserved_mib"]) for name in (TIDEMARK, PYTORCH, EXPANDABLE)
        )
        reserved = ours / min(theirs) - 1
        yield bar(f"{workload}: peak reserved", "at most +1%", reserved, "{:+.1%}", lambda value: value <= 0.01)


def format_drop_in_comparison(results: Results) -> str:
    sections = [
        Section(title, {workload: f"{workload}/{figure}" for workload in WORKLOADS}, style)
        for title, figure, style in (
            ("ms a round", "ms", ",.1f"),
            ("Peak reserved, MiB", "reserved_mib", ",.0f"),
            ("Graphs replayed in a round", "replays", ",.0f"),
            ("Graphs recorded again after the warm-up", "captures", ",.0f"),
        )
    ]
    method = "Medians of interleaved rounds in several processes. Intervals are of 95%, over pairs of processes."
    return format_figures(results, method, section_rows(results, *sections), bar_rows(results))


def main() -> None:
    prefix = HERE.parent / "build" if HERE.name == "benchmarks" else HERE.parents[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=prefix, help="where Tidemark is built or unpacked")
    add_json_option(parser)
    arguments = parser.parse_args()

    sys.path.insert(0, str(arguments.prefix / "share/tidemark/python"))
    results = compare()
    describe_machine(results, arguments.prefix)
    if arguments.json:
        save(results, arguments.json)
    print(format_drop_in_comparison(results))


if __name__ == "__main__":
    main()
