"""Turns the samples of tidemark-op-benchmark and of PyTorch into Markdown: the figures, each beside its bars."""

import operator
from collections.abc import Iterator
from functools import partial

from comparison import PYTORCH, TIDEMARK, Results, Row, bar, format_failures, format_table

# The bars are for reductions and for copies that rearrange.
WITHOUT_BARS = ("add/", "exp/", "to_bf16/")


def cases_with(results: Results, counter: str) -> list[str]:
    return [key.removesuffix(f"/{counter}") for key in results.samples.get(TIDEMARK, {}) if key.endswith(f"/{counter}")]


def bandwidth_cases(results: Results) -> list[str]:
    return cases_with(results, "bytes")


def ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None


def library_row(results: Results, case: str) -> Row:
    ours, bare, allocations = (
        results.median(TIDEMARK, f"{case}/{counter}") for counter in ("tidemark", "baseline", "driver_allocations")
    )
    goal = 1.15 if case.startswith("axpy") else 1.02
    return [
        case,
        *("" if seconds is None else f"{seconds * 1e6:,.2f}" for seconds in (ours, bare)),
        *bar("", f"at most {goal}x", ratio(ours, bare), "{:.3f}x", lambda factor: factor <= goal)[1:],
        *bar("", "", allocations, "{:.0f}", lambda count: count == 0)[2:],
    ]


def library_tables(results: Results) -> list[str]:
    heading = ["µs a call", TIDEMARK, "Bare", "Bar", "Measured", "", "Driver allocations", "None"]
    rows = [library_row(results, case) for case in cases_with(results, "driver_allocations")]
    return [format_table([heading, *rows])] if rows else []


def bandwidth_rows(results: Results) -> Iterator[Row]:
    yield ["GB/s, read and written", TIDEMARK, "Copy", PYTORCH, "Of the copy", "≥ 80%", "Of PyTorch", "≥ 100%"]
    for case in bandwidth_cases(results):
        ours, copy = (results.median(TIDEMARK, f"{case}/{side}") for side in ("tidemark", "baseline"))
        pytorch = results.median(PYTORCH, f"{case}/rate")
        shares = [
            bar("", "", ratio(ours, theirs), "{:.1%}", partial(operator.le, goal))[2:]
            for theirs, goal in ((copy, 0.8), (pytorch, 1))
        ]
        yield [
            case,
            *("" if rate is None else f"{rate * 1e-9:,.0f}" for rate in (ours, copy, pytorch)),
            *(cell for share, verdict in shares for cell in (share, "" if case.startswith(WITHOUT_BARS) else verdict)),
        ]


def format_op_comparison(results: Results) -> str:
    rounds = "one round" if results.rounds == 1 else f"medians of {results.rounds} interleaved rounds"
    return "\n\n".join(
        [
            f"{results.device or 'Unknown device'}: {rounds}, with timing on.",
            *results.notes,
            *library_tables(results),
            "A case is OP/TYPE/EXTENTS/AXES. The copy is a cudaMemcpyAsync of 1 GiB within the device.",
            format_table(list(bandwidth_rows(results))),
            *format_failures(results),
        ]
    )
