"""Turns the samples of the allocator and its interfaces into Markdown: the ranking, the bars and the figures."""

import operator
import statistics
from collections.abc import Collection, Iterator
from functools import partial

from comparison import (
    CONTENDERS,
    EXPANDABLE,
    PYTORCH,
    RMM_POOL,
    TIDEMARK,
    UNDER_PYTORCH,
    UNTIMED,
    Row,
    Section,
    bar,
    describe_rounds,
    format_figures,
    format_table,
    section_rows,
)
from ranking import Match, ranking_rows, worst
from samples import Results

PEERS = tuple(name for name in CONTENDERS if name not in (TIDEMARK, UNTIMED, UNDER_PYTORCH))
PYTORCH_MODES = (PYTORCH, EXPANDABLE)
# By the names of tidemark-benchmark's counters.
INTERFACES = {
    "cpp": "C++",
    "c": "C",
    "mr": "cuda::mr",
    "mr_borrowed": "cuda::mr, borrowed stream",
    "mr_bare": "cuda::mr, bare stream",
}
THREADS = {1: "1 thread", 8: "8 threads"}


def short_name(file: str) -> str:
    return file.removesuffix(".zst").removesuffix(".csv")


def by_trace(results: Results, key: str) -> dict[str, str]:
    return {short_name(trace): key.format(trace) for trace in results.traces}


def by_limit(results: Results, figure: str) -> dict[str, str]:
    limits = ((*case.split("/"), key) for case, key in results.cases("limit", figure).items())
    return {f"{short_name(trace)} in {percent}%": key for trace, percent, key in limits}


def by_streams(results: Results, figure: str) -> dict[str, str]:
    cases = results.cases("streams", figure).items()
    return {"1 stream" if count == "1" else f"{int(count):,} streams": key for count, key in cases}


def by_table(results: Results, figure: str) -> dict[str, str]:
    return {short_name(table): key for table, key in results.cases("table", figure).items()}


def by_thrust_call(results: Results) -> dict[str, str]:
    calls = ((*case.split("/"), key) for case, key in results.cases("thrust", "ns_per_call").items())
    return {f"a {call} of {int(count):,} floats": key for call, count, key in calls}


def sections(results: Results) -> dict[str, Section]:
    """Those that more than one page or table uses."""
    pairs = {label: f"pairs/{count}/ns_per_pair" for count, label in THREADS.items()}
    return {
        "warm": Section("Warm ns per event", by_trace(results, "replay/{}/ns_per_event")),
        "footprint": Section("Peak reserved ÷ peak live", by_trace(results, "replay/{}/reserved_over_live"), ".3f"),
        "cold": Section("Cold pass, ms", by_trace(results, "replay/{}/cold_ms")),
        "streams": Section("Warm ns per event, small blocks", by_streams(results, "ns_per_event")),
        "threads": Section("ns per 4 KiB pair, all threads together", pairs, ",.1f"),
    }


# The ranking


def match(
    results: Results,
    names: tuple[str, str, str],
    key: str,
    ours: tuple[str, str] | None = None,
    peers: Collection[str] = PEERS,
) -> Iterator[Match]:
    """`names` are the interface, the task and the unit. `ours` is a contender and a key, if not Tidemark and `key`."""
    figure = results.median(*(ours or (TIDEMARK, key)))
    theirs = {peer: value for peer in peers if (value := results.median(peer, key)) is not None}
    if figure is not None and theirs:
        peer = min(theirs, key=theirs.__getitem__)
        yield Match(*names, figure, peer, theirs[peer])


def trace_matches(results: Results) -> Iterator[Match]:
    """The worst trace stands for all."""
    tasks = {
        "ns_per_event": ("warm event", "ns"),
        "cold_ms": ("cold pass", "ms"),
        "reserved_over_live": ("reserved", "÷ live"),
    }

    def on_traces(interface: str, figure: str, contender: str, our_key: str = "") -> Iterator[Match]:
        task, unit = tasks[figure]
        peers = PYTORCH_MODES if contender == UNDER_PYTORCH else PEERS
        for trace in results.traces:
            key = f"replay/{trace}/{figure}"
            ours = contender, our_key.format(trace) or key
            yield from match(results, (interface, f"{task}, {short_name(trace)}", unit), key, ours, peers)

    for figure in tasks:
        yield from worst(on_traces("C++", figure, TIDEMARK))
        yield from worst(on_traces("PyTorch", figure, UNDER_PYTORCH))
    for name in ("c", "mr"):
        yield from worst(on_traces(INTERFACES[name], "ns_per_event", TIDEMARK, f"interfaces/{{}}/{name}"))
    for figure, task in (("cold_ms", "cold pass"), ("pass_ms", "second pass")):
        limits = by_limit(results, figure).items()
        yield from worst(
            each for limit, key in limits for each in match(results, ("C++", f"{task}, {limit}", "ms"), key)
        )


def matches(results: Results) -> Iterator[Match]:
    yield from trace_matches(results)
    for streams, key in by_streams(results, "ns_per_event").items():
        task = f"warm event on {streams}"
        yield from match(results, ("C++", task, "ns"), key)
        yield from match(results, ("PyTorch", task, "ns"), key, (UNDER_PYTORCH, key), PYTORCH_MODES)
    for count, threads in THREADS.items():
        task, key = f"4 KiB pair on {threads}", f"pairs/{count}/ns_per_pair"
        for name, interface in INTERFACES.items():
            yield from match(results, (interface, task, "ns"), key, (TIDEMARK, f"interface_pairs/{count}/{name}"))
        yield from match(results, ("PyTorch", task, "ns"), key, (UNDER_PYTORCH, key), PYTORCH_MODES)
    for task, key in by_thrust_call(results).items():
        yield from match(results, ("Thrust", task, "ns"), key)
    for case, key in results.cases("python", "ns").items():
        interface, _, task = case.partition("/")
        yield from match(results, (interface, task, "ns"), key)
    for task, key in results.cases("command", "ms").items():
        yield from match(results, ("the command", task, "ms"), key)


# The bars


def ratios(results: Results, over: tuple[str, Collection[str]], under: tuple[str, Collection[str]]) -> list[float]:
    """Each side is a contender and its keys. Empty unless all were measured."""
    return list(map(operator.truediv, *(results.medians(name, list(keys)) for name, keys in (over, under))))


def at_least(title: str, goal: float, values: list[float]) -> Row:
    mean = statistics.geometric_mean(values) if values else None
    return bar(title, f"at least {goal}", mean, "{:.2f}", partial(operator.le, goal))


def at_most(title: str, goal: float, values: list[float], *, on_average: bool = False) -> Row:
    value = (statistics.geometric_mean if on_average else max)(values) if values else None
    return bar(title, f"at most {goal}", value, "{:.3f}" if goal else "{:,.0f}", partial(operator.ge, goal))


def bar_rows(results: Results) -> Iterator[Row]:
    def beside(over: str, under: str, keys: Collection[str]) -> list[float]:
        return ratios(results, (over, keys), (under, keys))

    def ours(keys: Collection[str]) -> list[float]:
        return results.medians(TIDEMARK, list(keys))

    per_trace = results.per_trace
    warm = per_trace("replay/{}/ns_per_event")
    yield ["Means over the traces are geometric", "Bar", "Measured", ""]
    # RMM's pool is so slow on several streams that one such trace would decide a mean.
    against_rmm = beside(RMM_POOL, TIDEMARK, warm)
    yield at_least("Warm speed from C++ ÷ RMM's pool's, median", 4, against_rmm and [statistics.median(against_rmm)])
    for name in ("c", "mr"):
        sides = [(TIDEMARK, per_trace(f"interfaces/{{}}/{each}")) for each in (name, "cpp")]
        yield at_most(
            f"Warm event through {INTERFACES[name]} ÷ C++, mean", 1.15, ratios(results, *sides), on_average=True
        )
    sides = [(TIDEMARK, [f"streams/{count}/ns_per_event"]) for count in (1024, 1)]
    yield at_most("Warm event on 1,024 streams ÷ on one", 3, ratios(results, *sides))

    yield at_most("Reserved ÷ live, mean", 1.02, ours(per_trace("replay/{}/reserved_over_live")), on_average=True)
    yield at_most("Driver calls in the third pass, worst", 0, ours(per_trace("replay/{}/third_pass_driver_calls")))
    yield at_most("Reserved ÷ live on the tables, worst", 1.15, ours(by_table(results, "reserved_over_live").values()))
    calls = by_table(results, "third_pass_driver_calls").values()
    yield at_most("Driver calls in their third pass, worst", 0, ours(calls))

    cold = per_trace("replay/{}/cold_ms")
    yield at_most("Cold pass ÷ expandable segments', worst", 1, beside(TIDEMARK, EXPANDABLE, cold))
    limited = by_limit(results, "cold_ms").values()
    yield at_most("The same in their least memory, worst", 1, beside(TIDEMARK, EXPANDABLE, limited))

    eight_threads = ["pairs/8/ns_per_pair"]
    yield at_least("Speed on 8 threads from C++ ÷ PyTorch's", 50, beside(PYTORCH, TIDEMARK, eight_threads))
    yield at_least("Warm speed under PyTorch ÷ its own, mean", 3, beside(PYTORCH, UNDER_PYTORCH, warm))
    yield at_least("The same on 8 threads", 30, beside(PYTORCH, UNDER_PYTORCH, eight_threads))

    recorded = ratios(results, (PYTORCH, warm), (TIDEMARK, per_trace("recorded/{}/ns_per_event")))
    yield at_least("Warm speed while recording ÷ PyTorch's, mean", 1.5, recorded)
    # Every round counts, as a median would hide a drop.
    drops = results.cases("recorded", "dropped_events").values()
    yield at_most("Events dropped while recording, worst", 0, [max(results.samples[TIDEMARK][key]) for key in drops])


# The figures


def table(results: Results, *wanted: Section, of: Collection[str] = CONTENDERS) -> list[list[Row]]:
    """Leaves out the sections that nobody has a figure in, and so perhaps the table."""
    shown = Results(samples={name: samples for name, samples in results.samples.items() if name in of})
    keys = {key for samples in shown.samples.values() for key in samples}
    measured = [section for section in wanted if keys & set(section.keys.values())]
    return [list(section_rows(shown, *measured))] if measured else []


def figures(results: Results) -> str:
    allocators = [name for name in CONTENDERS if name != UNDER_PYTORCH]
    return format_figures(
        results, describe_rounds(results), *table(results, *sections(results).values(), of=allocators)
    )


def under_pytorch(results: Results) -> str:
    tables = table(results, *sections(results).values(), of=(UNDER_PYTORCH, *PYTORCH_MODES))
    return format_figures(results, describe_rounds(results), *tables)


def footprints(results: Results) -> str:
    return format_figures(results, describe_rounds(results), *table(results, sections(results)["footprint"]))


def interface_table(results: Results) -> list[list[Row]]:
    """As `table`, but each of Tidemark's interfaces has a column."""
    cases = by_trace(results, "interfaces/{}") | {
        f"4 KiB pair on {threads}": f"interface_pairs/{count}" for count, threads in THREADS.items()
    }
    rows = [["Warm ns per event or pair", *INTERFACES.values()]]
    for label, case in cases.items():
        values = [results.median(TIDEMARK, f"{case}/{name}") for name in INTERFACES]
        if any(values):
            rows.append([label, *("" if value is None else f"{value:,.1f}" for value in values)])
    return [rows] if rows[1:] else []


def details(results: Results) -> str:
    holes = {
        f"{count:,} {size} holes": f"host_holes/{size}/{count}/ns_per_event"
        for size in ("equal", "small", "large")
        for count in (10, 1024, 65536)
    }
    limits = table(
        results,
        Section("Cold pass under a limit, ms", by_limit(results, "cold_ms")),
        Section("Second pass, ms", by_limit(results, "pass_ms")),
        Section("Pages remapped in those two", by_limit(results, "remapped_pages")),
    )
    ours = table(
        results,
        Section("Driver calls in the third pass", by_trace(results, "replay/{}/third_pass_driver_calls")),
        Section("Cold pass of small blocks, ms", by_streams(results, "cold_ms"), ",.1f"),
        Section("Their reserved ÷ live", by_streams(results, "reserved_over_live"), ".3f"),
        Section("Reserved ÷ live on lifetime tables", by_table(results, "reserved_over_live"), ".3f"),
        Section("Driver calls in their third pass", by_table(results, "third_pass_driver_calls")),
        Section("Warm ns per event, recording", by_trace(results, "recorded/{}/ns_per_event")),
        Section("ns per event, on the host device", holes),
        of=[TIDEMARK],
    )
    return "\n\n".join(map(format_table, (*interface_table(results), *limits, *ours)))


def format_all_figures(results: Results) -> str:
    calls = table(
        results,
        Section("Thrust, ns", by_thrust_call(results)),
        Section("From Python, ns", results.cases("python", "ns")),
        Section("The command, ms", results.cases("command", "ms")),
    )
    tables = map(format_table, (*table(results, *sections(results).values()), *calls))
    return "\n\n".join(filter(None, (*tables, details(results))))


def ranking(results: Results) -> str:
    return format_figures(results, describe_rounds(results), ranking_rows(matches(results)))


def format_allocator_comparison(results: Results) -> str:
    header, *bars = bar_rows(results)
    measured = [row for row in bars if row[2]]
    return format_figures(results, describe_rounds(results), *([[header, *measured]] if measured else []))
