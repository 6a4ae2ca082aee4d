"""Turns the samples of tidemark-op-benchmark and of PyTorch into Markdown: the figures, then their bars."""

import operator
from collections.abc import Iterator
from functools import partial

from comparison import PYTORCH, TIDEMARK, Row, bar, describe_rounds, format_figures, format_table
from samples import Results

# The bars are for reductions and for copies that rearrange.
WITHOUT_BARS = ("add/", "exp/", "to_bf16/")


def cases_with(results: Results, counter: str) -> list[str]:
    return [key.removesuffix(f"/{counter}") for key in results.samples.get(TIDEMARK, {}) if key.endswith(f"/{counter}")]


def bandwidth_cases(results: Results) -> list[str]:
    return cases_with(results, "bytes")


def ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None


def library_cases(results: Results) -> list[str]:
    return cases_with(results, "driver_allocations")


def sides(results: Results, case: str) -> tuple[float | None, float | None]:
    """Tidemark's figure and its baseline's."""
    return results.median(TIDEMARK, f"{case}/tidemark"), results.median(TIDEMARK, f"{case}/baseline")


def shares(results: Results, case: str) -> tuple[float | None, float | None]:
    """Tidemark's rate as a share of a copy's, and of PyTorch's."""
    ours, copy = sides(results, case)
    return ratio(ours, copy), ratio(ours, results.median(PYTORCH, f"{case}/rate"))


def cell(value: float | None, style: str, scale: float = 1) -> str:
    return "" if value is None else format(value * scale, style)


def library_rows(results: Results) -> Iterator[Row]:
    yield ["µs a call", TIDEMARK, "Bare", "Ratio"]
    for case in library_cases(results):
        ours, bare = sides(results, case)
        yield [case, cell(ours, ",.2f", 1e6), cell(bare, ",.2f", 1e6), cell(ratio(ours, bare), ".3f")]


def bandwidth_rows(results: Results) -> Iterator[Row]:
    yield ["OP/TYPE/EXTENTS/AXES", "GB/s, read and written", "Of a copy", "Of PyTorch"]
    for case in bandwidth_cases(results):
        rate, _ = sides(results, case)
        yield [case, cell(rate, ",.0f", 1e-9), *(cell(share, ".1%") for share in shares(results, case))]


def bar_rows(results: Results) -> Iterator[Row]:
    yield ["Tidemark, timing on", "Bar", "Measured", ""]
    for case in library_cases(results):
        goal = 1.15 if case.startswith("axpy") else 1.02
        yield bar(case, f"at most {goal}x", ratio(*sides(results, case)), "{:.3f}x", partial(operator.ge, goal))
        allocations = results.median(TIDEMARK, f"{case}/driver_allocations")
        yield bar(f"{case}: driver allocations", "0", allocations, "{:.0f}", lambda count: count == 0)
    for case in bandwidth_cases(results):
        if not case.startswith(WITHOUT_BARS):
            for peer, goal, share in zip(("a copy", PYTORCH), (0.8, 1), shares(results, case), strict=True):
                yield bar(case, f"at least {goal:.0%} of {peer}", share, "{:.1%}", partial(operator.le, goal))


def figures(results: Results) -> str:
    method = f"{describe_rounds(results)} The copy is a cudaMemcpyAsync of 1 GiB within the device."
    libraries = [library_rows(results)] if library_cases(results) else []
    return format_figures(results, method, *libraries, bandwidth_rows(results))


def format_op_comparison(results: Results) -> str:
    return f"{figures(results)}\n\n{format_table(bar_rows(results))}"
