"""Turns the samples of tidemark-buffer-benchmark into Markdown: the figures, then the bars they are held to."""

from collections.abc import Iterator

from comparison import TIDEMARK, Row, bar, format_figures, format_table
from ranking import Match
from samples import Results

COPIES = {"upload": "Upload of 256 MiB", "download": "Download of 256 MiB"}
CYCLE = "Cycling through twice the limit"
ACCESSES = {"access/read": "Read access to a current buffer", "access/write": "Write access to a current buffer"}
WORKSPACE = "Workspace allocation"
# For each case, its title, its unit and what its baseline is.
CASES = {
    **{case: (title, "GB/s", "a pinned cudaMemcpyAsync") for case, title in COPIES.items()},
    "cycle": (CYCLE, "GB/s", "pinned copies both ways"),
    **{case: (title, "ns", "an empty kernel's launch") for case, title in ACCESSES.items()},
    "workspace": (WORKSPACE, "ns", "a warm call of the allocator"),
}


def sides(results: Results, case: str) -> list[float]:
    """Tidemark's figure and its baseline's, in the case's unit."""
    scale = 1e9 if CASES[case][1] == "ns" else 1e-9
    return [scale * value for value in results.medians(TIDEMARK, [f"{case}/tidemark", f"{case}/baseline"])]


def figure_rows(results: Results) -> Iterator[Row]:
    yield ["", TIDEMARK, "Baseline", "The baseline is"]
    for case, (title, unit, baseline) in CASES.items():
        yield [f"{title}, {unit}", *([f"{value:,.1f}" for value in sides(results, case)] or ["", ""]), baseline]


def matches(results: Results) -> Iterator[Match]:
    for case, (title, unit, baseline) in CASES.items():
        if figures := sides(results, case):
            yield Match("C++", title, unit, figures[0], baseline, figures[1], is_rate=unit != "ns")


def bar_rows(results: Results) -> Iterator[Row]:
    def share(case: str) -> float | None:
        values = sides(results, case)
        return values[0] / values[1] if values else None

    yield ["Against the baseline", "Bar", "Measured", ""]
    for case, title in COPIES.items():
        yield bar(title, "at least 95%", share(case), "{:.1%}", lambda value: value >= 0.95)
    yield bar(f"{CYCLE}, every byte verified", "at least 80%", share("cycle"), "{:.1%}", lambda value: value >= 0.8)
    for case, title in ACCESSES.items():
        yield bar(title, "under 5%", share(case), "{:.1%}", lambda value: value < 0.05)
    calls = max(results.medians(TIDEMARK, [f"{case}/driver_calls" for case in ACCESSES]), default=None)
    yield bar("Driver calls in those accesses", "0", calls, "{:,.0f}", lambda value: value == 0)
    yield bar(WORKSPACE, "under 100%", share("workspace"), "{:.1%}", lambda value: value < 1)


def figures(results: Results) -> str:
    return format_figures(results, "Medians of interleaved trials in one process.", figure_rows(results))


def format_buffer_comparison(results: Results) -> str:
    return f"{figures(results)}\n\n{format_table(bar_rows(results))}"
