"""What every comparison is made of: the contenders' names, and Markdown tables of figures and of bars."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from samples import Results

TIDEMARK = "Tidemark"
UNTIMED = "Tidemark, timing off"
UNDER_PYTORCH = "Tidemark under PyTorch"
PYTORCH = "PyTorch"
EXPANDABLE = "PyTorch, expandable"
ASYNC = "cudaMallocAsync"
RMM_POOL = "RMM pool"
RMM_ARENA = "RMM arena"
CUPY = "CuPy"
MEMORY_VIZ = "_memory_viz.py"
# In the order of a table's columns.
CONTENDERS = (TIDEMARK, UNTIMED, UNDER_PYTORCH, PYTORCH, EXPANDABLE, ASYNC, RMM_POOL, RMM_ARENA, CUPY, MEMORY_VIZ)

Row = list[str]


@dataclass(frozen=True)
class Section:
    """Some rows of a table that has a column for each contender."""

    title: str
    keys: dict[str, str]  # of the samples, by the label of their row
    style: str = ",.0f"


def section_rows(results: Results, *sections: Section) -> Iterator[Row]:
    contenders = [
        name
        for name in CONTENDERS
        if any(key in results.samples.get(name, {}) for section in sections for key in section.keys.values())
    ]
    yield ["", *contenders]
    for section in sections:
        yield [f"**{section.title}**", *("" for _ in contenders)]
        for label, key in section.keys.items():
            values = [results.median(name, key) for name in contenders]
            yield [label, *("" if value is None else format(value, section.style) for value in values)]


def bar(title: str, goal: str, value: float | None, style: str, is_met: Callable[[float], bool]) -> Row:
    if value is None:
        return [title, goal, "", "not measured"]
    return [title, goal, style.format(value), "met" if is_met(value) else "**missed**"]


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
