"""Turns the samples of compare_training.py into Markdown: the figures, then the bars they are held to."""

import statistics
from collections.abc import Iterator

from comparison import EXPANDABLE, PYTORCH, TIDEMARK, Row, bar, format_figures, format_table
from samples import Results

CONTROL = "PyTorch again"
STEPS_A_ROUND = 3
LIMIT_MIB = 12_800
STREAMS = "4 GiB on each of 8 streams in turn"

# The sizes at which each model runs. The first is GPU-bound and is held to the bar; the second is CPU-bound.
SIZES = {"ResNet-50": ("batch", (96, 8)), "GPT-2": ("length", (1024, 128))}


def step_case(model: str, size: int) -> str:
    return f"{model}, {SIZES[model][0]} {size:,}"


def limited(allocator: str) -> str:
    return f"{allocator}, in {LIMIT_MIB:,} MiB"


def unlimited(allocator: str) -> str:
    return f"{allocator}, no limit"


def milliseconds(seconds: list[float]) -> str:
    return f"{statistics.median(seconds) * 1e3:.1f}"


def excess(results: Results, name: str, case: str) -> float:
    """Over PyTorch's time. It is the median of the rounds' ratios, which a drift of the machine leaves alone."""
    ours, theirs = (results.samples[each][f"{case}/seconds"] for each in (name, PYTORCH))
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True)) - 1


def has_same_losses(results: Results, case: str) -> bool:
    return all(results.samples[TIDEMARK][f"{case}/same_losses"])


def step_rows(results: Results) -> Iterator[Row]:
    yield ["Deterministic, ms a step", TIDEMARK, PYTORCH, "Difference", f"{CONTROL}, as a control", "Same losses"]
    for case in (step_case(model, size) for model, (_, sizes) in SIZES.items() for size in sizes):
        yield [
            case,
            *(milliseconds(results.samples[name][f"{case}/seconds"]) for name in (TIDEMARK, PYTORCH)),
            *(f"{excess(results, name, case):+.2%}" for name in (TIDEMARK, CONTROL)),
            "yes" if has_same_losses(results, case) else "**no**",
        ]


def length_rows(results: Results) -> Iterator[Row]:
    yield ["GPT-2 on varying lengths", "ms a step", "Peak live, MiB", "Peak reserved, MiB"]
    for name in (*map(unlimited, (TIDEMARK, EXPANDABLE)), *map(limited, (TIDEMARK, EXPANDABLE, PYTORCH))):
        if seconds := results.samples[name].get("lengths/seconds"):
            peaks = results.medians(name, ["lengths/live_mib", "lengths/reserved_mib"])
            yield [name, milliseconds(seconds), *(f"{peak:,.0f}" for peak in peaks)]
        else:
            yield [name, "out of memory", "", ""]


def stream_gibibytes(results: Results, name: str) -> float:
    return results.samples[name]["streams/reserved_mib"][0] / 1024


def stream_rows(results: Results) -> Iterator[Row]:
    yield [STREAMS, "Reserved, GiB"]
    yield from ([name, f"{stream_gibibytes(results, name):.2f}"] for name in (TIDEMARK, PYTORCH))


def bar_rows(results: Results) -> Iterator[Row]:
    def fact(title: str, holds: bool) -> Row:
        return [title, "yes", *(["yes", "met"] if holds else ["no", "**missed**"])]

    yield ["Tidemark, timing on", "Bar", "Measured", ""]
    for model, (_, sizes) in SIZES.items():
        cases = [step_case(model, size) for size in sizes]
        added = excess(results, TIDEMARK, cases[0])
        yield bar(f"{cases[0]}: step time", "at most +1%", added, "{:+.2%}", lambda value: value <= 0.01)
        yield from (fact(f"{case}: the same losses", has_same_losses(results, case)) for case in cases)
    completes = bool(results.samples[limited(TIDEMARK)].get("lengths/seconds"))
    yield fact(f"GPT-2 on varying lengths completes in {LIMIT_MIB:,} MiB", completes)
    yield bar(STREAMS, "under 5 GiB", stream_gibibytes(results, TIDEMARK), "{:.2f} GiB", lambda value: value < 5)


def figures(results: Results) -> str:
    method = f"Medians of {results.rounds} rounds of {STEPS_A_ROUND} steps, and of warm passes over the lengths."
    return format_figures(results, method, step_rows(results), length_rows(results), stream_rows(results))


def format_training_comparison(results: Results) -> str:
    return f"{figures(results)}\n\n{format_table(bar_rows(results))}"
