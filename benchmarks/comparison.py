"""Turns the samples that compare.py gathers into Markdown: the figures, then the bars they are held to."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

TIDEMARK = "Tidemark"
UNTIMED = "Tidemark, timing off"
PYTORCH = "PyTorch"
EXPANDABLE = "PyTorch, expandable"
ASYNC = "cudaMallocAsync"

Row = list[str]


@dataclass
class Results:
    traces: list[str] = field(default_factory=list)
    # By contender, then by "CASE/FIGURE"; one for each round.
    samples: dict[str, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    device: str = ""
    rounds: int = 0
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def median(self, contender: str, key: str) -> float | None:
        samples = self.samples.get(contender, {}).get(key)
        return statistics.median(samples) if samples else None

    def medians(self, contender: str, keys: list[str]) -> list[float]:
        """Empty unless all were measured, so that a failure cannot improve a result by dropping out of it."""
        values = [value for key in keys if (value := self.median(contender, key)) is not None]
        return values if len(values) == len(keys) else []

    def per_trace(self, key: str) -> list[str]:
        return [key.format(trace) for trace in self.traces]


def figure_rows(results: Results) -> Iterator[Row]:
    contenders = [name for name in (TIDEMARK, UNTIMED, PYTORCH, EXPANDABLE, ASYNC) if name in results.samples]

    def section(title: str, keys: dict[str, str], style: str) -> Iterator[Row]:
        yield [f"**{title}**", *("" for _ in contenders)]
        for label, key in keys.items():
            values = [results.median(name, key) for name in contenders]
            yield [label, *("" if value is None else format(value, style) for value in values)]

    def traces(key: str) -> dict[str, str]:
        return {trace.removesuffix(".zst").removesuffix(".csv"): key.format(trace) for trace in results.traces}

    threads = {"1 thread": "pairs/1/pairs_per_second", "8 threads": "pairs/8/pairs_per_second"}
    holes = {
        f"{count:,} {size} holes": f"host_holes/{size}/{count}/ns_per_event"
        for size in ("equal", "small", "large")
        for count in (10, 1024, 65536)
    }
    yield ["", *contenders]
    yield from section("Warm ns per event", traces("replay/{}/ns_per_event"), ",.0f")
    yield from section("Warm ns per event, recording", traces("recorded/{}/ns_per_event"), ",.0f")
    yield from section("Peak reserved ÷ peak live", traces("replay/{}/reserved_over_live"), ".3f")
    yield from section("Cold pass, ms", traces("replay/{}/cold_ms"), ",.0f")
    yield from section("Driver calls in the third pass", traces("replay/{}/third_pass_driver_calls"), ",.0f")
    yield from section("Cold pass under the limit, ms", traces("limit/{}/cold_ms"), ",.0f")
    yield from section("Second pass under the limit, ms", traces("limit/{}/pass_ms"), ",.0f")
    yield from section("The peer's limit ÷ peak live", traces("limit/{}/limit_over_live"), ".2f")
    yield from section("Pages remapped in those two passes", traces("limit/{}/remapped_pages"), ",.0f")
    yield from section("4 KiB pairs a second", threads, ",.0f")
    yield from section("ns per event, on the host device", holes, ",.0f")


def bar(title: str, goal: str, value: float | None, style: str, is_met: Callable[[float], bool]) -> Row:
    if value is None:
        return [title, goal, "", "not measured"]
    return [title, goal, style.format(value), "met" if is_met(value) else "**missed**"]


def bar_rows(results: Results) -> Iterator[Row]:
    def paired(peer: str, keys: list[str], ours: str = TIDEMARK) -> list[tuple[float, float]]:
        return list(zip(results.medians(ours, keys), results.medians(peer, keys), strict=False))

    def factor_bar(title: str, goal: float, ratios: list[float]) -> Row:
        factor = statistics.geometric_mean(ratios) if ratios else None
        return bar(title, f"at least {goal}x", factor, "{:.2f}x", lambda value: value >= goal)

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


def format_table(rows: list[Row]) -> str:
    """Pads the cells, so that it also reads well in a terminal."""
    first, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    lines = ([label.ljust(first), *map(str.rjust, cells, widths)] for label, *cells in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_failures(results: Results) -> list[str]:
    return [f"**Failed:** {name}\n\n```\n{cause}\n```" for name, cause in results.failures.items()]


def format_comparison(results: Results) -> str:
    rounds = "one round" if results.rounds == 1 else f"medians of {results.rounds} interleaved rounds"
    return "\n\n".join(
        [
            f"{results.device or 'Unknown device'}: {rounds}.",
            *results.notes,
            format_table(list(figure_rows(results))),
            format_table(list(bar_rows(results))),
            *format_failures(results),
        ]
    )
