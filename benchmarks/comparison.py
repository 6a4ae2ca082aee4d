"""Turns the samples that compare.py gathers into Markdown: the figures, then the bars they are held to."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from samples import Results

TIDEMARK = "Tidemark"
UNTIMED = "Tidemark, timing off"
PYTORCH = "PyTorch"
EXPANDABLE = "PyTorch, expandable"
ASYNC = "cudaMallocAsync"

Row = list[str]


@dataclass(frozen=True)
class Section:
    """Some rows of a table that has a column for each contender."""

    title: str
    keys: dict[str, str]  # of the samples, by the label of their row
    style: str = ",.0f"


def by_trace(results: Results, key: str) -> dict[str, str]:
    return {trace.removesuffix(".zst").removesuffix(".csv"): key.format(trace) for trace in results.traces}


def section_rows(results: Results, *sections: Section) -> Iterator[Row]:
    contenders = [
        name
        for name in (TIDEMARK, UNTIMED, PYTORCH, EXPANDABLE, ASYNC)
        if any(key in results.samples.get(name, {}) for section in sections for key in section.keys.values())
    ]
    yield ["", *contenders]
    for section in sections:
        yield [f"**{section.title}**", *("" for _ in contenders)]
        for label, key in section.keys.items():
            values = [results.median(name, key) for name in contenders]
            yield [label, *("" if value is None else format(value, section.style) for value in values)]


def footprint_section(results: Results) -> Section:
    return Section("Peak reserved ÷ peak live", by_trace(results, "replay/{}/reserved_over_live"), ".3f")


def figure_rows(results: Results) -> Iterator[Row]:
    threads = {"1 thread": "pairs/1/pairs_per_second", "8 threads": "pairs/8/pairs_per_second"}
    return section_rows(
        results,
        Section("Warm ns per event", by_trace(results, "replay/{}/ns_per_event")),
        footprint_section(results),
        Section("Cold pass, ms", by_trace(results, "replay/{}/cold_ms")),
        Section("4 KiB pairs a second", threads),
    )


def limit_rows(results: Results) -> Iterator[Row]:
    return section_rows(
        results,
        Section("Cold pass under the limit, ms", by_trace(results, "limit/{}/cold_ms")),
        Section("Second pass under the limit, ms", by_trace(results, "limit/{}/pass_ms")),
        Section("The peer's limit ÷ peak live", by_trace(results, "limit/{}/limit_over_live"), ".2f"),
        Section("Pages remapped in those two passes", by_trace(results, "limit/{}/remapped_pages")),
    )


def tidemark_rows(results: Results) -> Iterator[Row]:
    holes = {
        f"{count:,} {size} holes": f"host_holes/{size}/{count}/ns_per_event"
        for size in ("equal", "small", "large")
        for count in (10, 1024, 65536)
    }
    return section_rows(
        results,
        Section("Warm ns per event, recording", by_trace(results, "recorded/{}/ns_per_event")),
        Section("Driver calls in the third pass", by_trace(results, "replay/{}/third_pass_driver_calls")),
        Section("ns per event, on the host device", holes),
    )


def bar(title: str, goal: str, value: float | None, style: str, is_met: Callable[[float], bool]) -> Row:
    if value is None:
        return [title, goal, "", "not measured"]
    return [title, goal, style.format(value), "met" if is_met(value) else "**missed**"]


def pairs_of(results: Results, peer: str, keys: list[str], ours: str = TIDEMARK) -> list[tuple[float, float]]:
    return list(zip(results.medians(ours, keys), results.medians(peer, keys), strict=False))


def factor_bar(title: str, goal: float, ratios: list[float]) -> Row:
    factor = statistics.geometric_mean(ratios) if ratios else None
    return bar(title, f"at least {goal}x", factor, "{:.2f}x", lambda value: value >= goal)


def tensor_bar_rows(results: Results) -> Iterator[Row]:
    yield ["Through c10::Allocator::allocate, timing on", "Bar", "Measured", ""]
    for peer in (PYTORCH, EXPANDABLE):
        times = pairs_of(results, peer, results.per_trace("replay/{}/ns_per_event"))
        yield factor_bar(f"Warm speed against {peer}", 3, [theirs / ours for ours, theirs in times])
        rates = pairs_of(results, peer, ["pairs/8/pairs_per_second"])
        yield factor_bar(f"8 threads against {peer}", 30, [ours / theirs for ours, theirs in rates])


def bar_rows(results: Results) -> Iterator[Row]:
    paired = partial(pairs_of, results)
    yield ["Tidemark, timing on", "Bar", "Measured", ""]
    for peer, goal in ((PYTORCH, 2.5), (PYTORCH, 5), (EXPANDABLE, 2.5), (ASYNC, 6)):
        times = paired(peer, results.per_trace("replay/{}/ns_per_event"))
        yield factor_bar(f"Warm speed against {peer}", goal, [theirs / ours for ours, theirs in times])
    times = paired(PYTORCH, results.per_trace("replay/{}/ns_per_event"), UNTIMED)
    yield factor_bar(f"The same with timing off, against {PYTORCH}", 10, [theirs / ours for ours, theirs in times])
    for title, key in (("Cold pass", "replay/{}/cold_ms"), ("Pass under the limit", "limit/{}/pass_ms")):
        worst = max((ours / theirs for ours, theirs in paired(EXPANDABLE, results.per_trace(key))), default=None)
        yield bar(f"{title} ÷ {EXPANDABLE}, worst trace", "at most 1", worst, "{:.2f}", lambda value: value <= 1)
    for peer in (PYTORCH, EXPANDABLE):
        rates = paired(peer, ["pairs/8/pairs_per_second"])
        yield factor_bar(f"8 threads against {peer}", 50, [ours / theirs for ours, theirs in rates])

    recorded = results.medians(TIDEMARK, results.per_trace("recorded/{}/ns_per_event"))
    for peer in (PYTORCH, EXPANDABLE):
        unrecorded = results.medians(peer, results.per_trace("replay/{}/ns_per_event"))
        ratios = [theirs / ours for ours, theirs in zip(recorded, unrecorded, strict=False)]
        yield factor_bar(f"Warm speed while recording, against {peer}", 1.5, ratios)
    # Every round counts, as a median would hide a drop.
    drops = [results.samples.get(TIDEMARK, {}).get(key) for key in results.per_trace("recorded/{}/dropped_events")]
    dropped = sum(sum(rounds) for rounds in drops if rounds) if all(drops) else None
    yield bar("Events dropped while recording, all rounds", "0", dropped, "{:,.0f}", lambda value: value == 0)

    calls = max(results.medians(TIDEMARK, results.per_trace("replay/{}/third_pass_driver_calls")), default=None)
    yield bar("Driver calls in the third pass, worst trace", "0", calls, "{:,.0f}", lambda value: value == 0)

    footprints = paired(EXPANDABLE, results.per_trace("replay/{}/reserved_over_live"))
    excess = max((ours - theirs for ours, theirs in footprints), default=None)
    title = f"Footprint above {EXPANDABLE}, worst trace"
    yield bar(title, "at most +0.01", excess, "{:+.4f}", lambda value: value <= 0.01)

    total = len(results.traces)
    done = sum(results.median(TIDEMARK, key) is not None for key in results.per_trace("limit/{}/pass_ms"))
    title = "Traces that complete in 102% of peak live + 32 MiB"
    yield bar(title, f"all {total}", done, "{}", lambda value: value == total)


def format_table(table: Iterable[Row]) -> str:
    """Pads the cells, so that it also reads well in a terminal."""
    rows = list(table)
    first, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    lines = ([label.ljust(first), *map(str.rjust, cells, widths)] for label, *cells in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_failures(results: Results) -> list[str]:
    return [f"**Failed:** {name}\n\n```\n{cause}\n```" for name, cause in results.failures.items()]


def format_figures(results: Results, method: str, *tables: Iterable[Row]) -> str:
    """The tables, below a caption that says where and how they were measured, and above whatever failed."""
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    caption = f"{results.device or 'Unknown device'}; {results.processor}; {versions}. {method}"
    return "\n\n".join([caption, *results.notes, *map(format_table, tables), *format_failures(results)])


def describe_rounds(results: Results) -> str:
    return "One round." if results.rounds == 1 else f"Medians of {results.rounds} interleaved rounds."


def figures(results: Results) -> str:
    return format_figures(results, describe_rounds(results), figure_rows(results))


def details(results: Results) -> str:
    return "\n\n".join(map(format_table, (limit_rows(results), tidemark_rows(results))))


def footprints(results: Results) -> str:
    return format_figures(results, describe_rounds(results), section_rows(results, footprint_section(results)))


def format_comparison(results: Results) -> str:
    return "\n\n".join([figures(results), details(results), format_table(bar_rows(results))])


def format_tensor_comparison(results: Results) -> str:
    return "\n\n".join([figures(results), format_table(tensor_bar_rows(results))])
