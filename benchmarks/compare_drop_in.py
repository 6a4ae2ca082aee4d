#!/usr/bin/env python3
"""Compare whole PyTorch workloads on Tidemark and on PyTorch's own allocator, and print the result as Markdown.

They are the ones that ask the most of an allocator: graph trees, empty_cache() in every step, and varying lengths. It
needs a GPU, PyTorch and transformers, and takes under a minute on 16 cores, most of it to compile.
"""

import argparse
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import drop_in_workloads
from comparison import EXPANDABLE, PYTORCH, TIDEMARK, Row, Section, bar, describe_rounds, format_figures, section_rows
from drop_in_workloads import WORKLOADS
from samples import Results, add_json_option, describe_machine, save

HERE = Path(__file__).resolve().parent
ALLOCATORS = (TIDEMARK, PYTORCH, EXPANDABLE)
#: How much longer than on PyTorch's default allocator each may take.
TIME_BARS = {"static-cache generate()": 0.01, "reduce-overhead step": 0.01, "step with empty_cache()": 0.0}


def compare(rounds: int) -> Results:
    """All the processes warm up at once, and then take turns."""
    context = multiprocessing.get_context("spawn")
    processes = {(workload, name): ProcessPoolExecutor(1, context) for workload in WORKLOADS for name in ALLOCATORS}
    started = []
    for (workload, name), process in processes.items():
        variables = {
            "TIDEMARK_TIMING": "on",
            "PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{name == EXPANDABLE}",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        started.append(process.submit(drop_in_workloads.start, workload, name == TIDEMARK, variables))
    (device,) = {each.result() for each in started}

    results = Results(device=device, rounds=rounds)
    for workload in WORKLOADS:
        for index, call in enumerate([drop_in_workloads.measure] * rounds + [drop_in_workloads.finish]):
            first = index % len(ALLOCATORS)
            for name in ALLOCATORS[first:] + ALLOCATORS[:first]:
                for figure, value in processes[workload, name].submit(call).result().items():
                    results.samples[name][f"{workload}/{figure}"].append(value)
    for process in processes.values():
        process.shutdown(wait=False)
    return results


def bar_rows(results: Results) -> Iterator[Row]:
    def excess(key: str, *peers: str) -> float | None:
        ours, theirs = results.median(TIDEMARK, key), [results.median(peer, key) for peer in peers]
        return ours / min(filter(None, theirs)) - 1 if ours and all(theirs) else None

    yield ["Tidemark, timing on", "Bar", "Measured", ""]
    for workload in WORKLOADS:
        ours, theirs = (results.samples[name][f"{workload}/result"] for name in (TIDEMARK, PYTORCH))
        differing = sum(one != other for one, other in zip(ours, theirs, strict=True))
        yield bar(f"{workload}: rounds with other results", "0", differing, "{}", lambda value: value == 0)
        if (most := TIME_BARS.get(workload)) is not None:
            yield bar(
                f"{workload}: time", f"at most {most:+.0%}", excess(f"{workload}/ms", PYTORCH), "{:+.1%}", most.__ge__
            )
        reserved = excess(f"{workload}/reserved_mib", PYTORCH, EXPANDABLE)
        yield bar(f"{workload}: peak reserved", "at most +1%", reserved, "{:+.1%}", lambda value: value <= 0.01)


def format_drop_in_comparison(results: Results) -> str:
    sections = [
        Section(title, {workload: f"{workload}/{figure}" for workload in WORKLOADS}, style)
        for title, figure, style in (
            ("ms a round", "ms", ",.1f"),
            ("Peak reserved, MiB", "reserved_mib", ",.0f"),
            ("Graphs replayed in a round", "replays", ",.0f"),
        )
    ]
    return format_figures(results, describe_rounds(results), section_rows(results, *sections), bar_rows(results))


def main() -> None:
    prefix = HERE.parent / "build" if HERE.name == "benchmarks" else HERE.parents[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="for each workload (default: 7)")
    parser.add_argument("--prefix", type=Path, default=prefix, help="where Tidemark is built or unpacked")
    add_json_option(parser)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    sys.path.insert(0, str(arguments.prefix / "share/tidemark/python"))
    results = compare(arguments.rounds)
    describe_machine(results, arguments.prefix)
    if arguments.json:
        save(results, arguments.json)
    print(format_drop_in_comparison(results))


if __name__ == "__main__":
    main()
