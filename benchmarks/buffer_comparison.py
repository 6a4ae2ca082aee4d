"""Turns the samples of tidemark-buffer-benchmark into Markdown: the figures, then the bars they are held to."""

from collections.abc import Iterator

from comparison import TIDEMARK, Row, bar, format_figures, format_table
from samples import Results

COPIES = {"upload": "Upload of 256 MiB", "download": "Download of 256 MiB"}
CYCLE = "Cycling through twice the limit"
ACCESSES = {"access/read": "Read access to a current buffer", "access/write": "Write access to a current buffer"}
WORKSPACE = "Workspace allocation"


def figure_rows(results: Results) -> Iterator[Row]:
    def row(title: str, case: str, scale: float, baseline: str) -> Row:
        values = (results.median(TIDEMARK, f"{case}/{side}") for side in ("tidemark", "baseline"))
        return [title, *("" if value is None else f"{value * scale:,.1f}" for value in values), baseline]

    yield ["", TIDEMARK, "Baseline", "The baseline is"]
    for case, title in COPIES.items():
        yield row(f"{title}, GB/s", case, 1e-9, "a pinned cudaMemcpyAsync")
    yield row(f"{CYCLE}, GB/s", "cycle", 1e-9, "pinned copies both ways")
    for case, title in ACCESSES.items():
        yield row(f"{title}, ns", case, 1e9, "an empty kernel's launch")
    yield row(f"{WORKSPACE}, ns", "workspace", 1e9, "a warm call of the allocator")


def bar_rows(results: Results) -> Iterator[Row]:
    def share(case: str) -> float | None:
        values = results.medians(TIDEMARK, [f"{case}/tidemark", f"{case}/baseline"])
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
