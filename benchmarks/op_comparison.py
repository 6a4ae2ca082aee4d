"""Times the cases of op_cases.txt with Tidemark and with its peer, and turns the samples into Markdown."""

import json
import math
import operator
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from children import default_environment
from comparison import PYTORCH, TIDEMARK, Row, bar, describe_rounds, format_figures, format_table
from op_cases import BANDWIDTH, KEPT_ASIDE, LAUNCH, Case, is_of_network
from pytorch_ops import PyTorchSide
from ranking import Match, worst
from samples import Results

PEER = "Peer"
BATCH_SECONDS = 0.004
# The most that the digests may differ by, as a share of the peer's. The two sides round at different steps.
TOLERANCES = {"f64": 1e-4, "f32": 2e-3, "f16": 4e-3, "bf16": 2e-2}
# The least speed that is asked of each launch case, by its op.
LAUNCH_BARS = {"axpy": 1 / 1.15, "captured_step": 2}
# The first that an op's name contains is its kind.
KINDS = {
    "conv_bias": "convolutions with bias and activation",
    "conv_d": "convolutions' gradients",
    "conv": "convolutions",
    "softmax": "softmax and its gradient",
    "activate": "activations and their gradients",
    "pool": "pooling and its gradient",
    "matmul": "matrix products",
    "solve": "factorisations",
    "cholesky": "factorisations",
    "singular": "factorisations",
    "": "arithmetic and reductions",
}


class TidemarkSide:
    """A running tidemark-op-benchmark. Its calls raise RuntimeError if the op fails or the program has ended."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def ask(self, **request: object) -> dict[str, Any]:
        assert self.process.stdin
        assert self.process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        reply: dict[str, Any] = json.loads(self.process.stdout.readline() or '{"error": "the program has ended"}')
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    def digest(self, case: Case) -> list[float]:
        return [math.nan if value is None else value for value in self.ask(case=asdict(case))["digest"]]

    def seconds_per_call(self, case: Case, calls: int) -> float:
        return float(self.ask(case=asdict(case), calls=calls)["seconds"])


@dataclass
class Entry:
    """One side's part in one case."""

    contender: str
    side: TidemarkSide | PyTorchSide
    case: Case
    digest: list[float] | None = None
    calls: int = 2  # until those have shown how many fill a batch

    def warm_up(self, results: Results) -> None:
        try:
            self.digest = self.side.digest(self.case)
        except RuntimeError as error:
            results.failures[f"{self.contender}, {self.case.name}"] = str(error)

    def time(self) -> float:
        return self.side.seconds_per_call(self.case, self.calls)


def agree(ours: Entry, theirs: Entry, results: Results) -> bool:
    if ours.digest is None or theirs.digest is None:
        return False
    difference, size = math.dist(ours.digest, theirs.digest), math.hypot(*theirs.digest)
    if difference < TOLERANCES[ours.case.type] * size:
        return True
    results.failures[ours.case.name] = f"the results differ: by {difference:.3g}, where the peer's norm is {size:.3g}"
    return False


def measure(tidemark: TidemarkSide, cases: list[Case], results: Results) -> None:
    results.device = tidemark.ask()["device"]
    ours = [Entry(TIDEMARK, tidemark, case) for case in cases]
    # Loading libraries and choosing plans take far longer than the timing, so the two sides do that at once.
    with ThreadPoolExecutor(1) as pool:
        warm_ups = [pool.submit(entry.warm_up, results) for entry in ours]
        pytorch = PyTorchSide("cuda" if results.device.startswith("cuda") else "cpu")
        theirs = [
            Entry(PEER, tidemark, replace(case, op=case.against)) if case.against else Entry(PEER, pytorch, case)
            for case in cases
        ]
        warm_ups += [pool.submit(entry.warm_up, results) for entry in theirs if entry.side is tidemark]
        for entry in theirs:
            if entry.side is pytorch:
                entry.warm_up(results)
        for warm_up in warm_ups:
            warm_up.result()

    print("Timing", file=sys.stderr)
    for pair in zip(ours, theirs, strict=True):
        if not agree(*pair, results):
            continue
        for entry in pair:
            entry.calls = math.ceil(BATCH_SECONDS / entry.time())
        for turn in range(results.rounds):
            for entry in reversed(pair) if turn % 2 else pair:
                results.samples[entry.contender][entry.case.name].append(entry.time())
        if (case := pair[0].case).group == BANDWIDTH:
            results.samples["bytes"][case.name].append(tidemark.ask(case=asdict(case))["bytes"])


def compare_ops(program: Path, cases: list[Case], rounds: int) -> Results:
    results = Results(rounds=rounds, traces=[case.name for case in cases])
    try:
        with subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=default_environment()
        ) as ours:
            measure(TidemarkSide(ours), cases, results)
    except (RuntimeError, ImportError, OSError) as error:
        results.failures["the run"] = str(error)
    return results


def names(results: Results, wanted: Callable[[str], bool]) -> list[str]:
    return [name for name in results.traces if wanted(name)]


def speeds(results: Results, cases: list[str]) -> list[float]:
    """The peer's time ÷ Tidemark's. Empty unless all were measured, so that a failure cannot improve a mean."""
    return list(map(operator.truediv, results.medians(PEER, cases), results.medians(TIDEMARK, cases)))


def kind_of(op: str) -> str:
    return next(kind for part, kind in KINDS.items() if part in op)


def grouped(results: Results, cases: list[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """The measured cases by their op's key, with the worst group first."""
    groups = defaultdict(list)
    for name in cases:
        if speeds(results, [name]):
            groups[key(name.split()[1])].append(name)
    return dict(sorted(groups.items(), key=lambda group: min(speeds(results, group[1]))))


def case_rows(results: Results, title: str, cases: list[str]) -> Iterator[Row]:
    yield [title, f"{TIDEMARK}, µs", f"{PEER}, µs", "Speed"]
    measured = [(speed, name) for name in cases for speed in speeds(results, [name])]
    for speed, name in sorted(measured):
        times = (time for side in (TIDEMARK, PEER) for time in results.medians(side, [name]))
        yield [name, *(f"{time * 1e6:,.2f}" for time in times), f"{speed:.2f}x"]


def kind_rows(results: Results, title: str, cases: list[str]) -> Iterator[Row]:
    def row(label: str, group: list[str]) -> Row:
        ratios = speeds(results, group)
        return [label, str(len(group)), f"{min(ratios):.2f}x", f"{statistics.geometric_mean(ratios):.2f}x"]

    yield [title, "Cases", "Worst", "Geometric mean"]
    kinds = grouped(results, cases, kind_of)
    yield from (row(kind, group) for kind, group in kinds.items())
    for label, group in (("**all**", cases), ("**those kept aside**", [x for x in cases if x.endswith(KEPT_ASIDE)])):
        if speeds(results, group):
            yield row(label, group)


def matches(results: Results) -> Iterator[Match]:
    """The worst case of each kind."""

    def match(name: str) -> Match:
        ours, theirs = (1e6 * time for side in (TIDEMARK, PEER) for time in results.medians(side, [name]))
        return Match("C++ ops", name, "µs", ours, PYTORCH, theirs)

    for group in grouped(results, names(results, is_of_network), kind_of).values():
        yield from worst(map(match, group))


def bandwidth_rows(results: Results, title: str, cases: list[str]) -> Iterator[Row]:
    def rates(side: str, group: list[str]) -> list[float]:
        return list(map(operator.truediv, results.medians("bytes", group), results.medians(side, group)))

    yield [title, "Cases", "GB/s", "Of a device copy", f"Speed beside {PYTORCH}"]
    ops = grouped(results, cases, str)
    copy = rates(PEER, ops.pop("clone", []))
    for op, group in ops.items():
        rate = min(rates(TIDEMARK, group))
        share = f"{rate / copy[0]:.0%}" if copy else ""
        yield [op, str(len(group)), f"{rate * 1e-9:,.0f}", share, f"{min(speeds(results, group)):.2f}x"]


def bar_rows(results: Results) -> Iterator[Row]:
    def at_least(title: str, goal: float, value: float | None) -> Row:
        return bar(title, f"at least {goal:.2g}x", value, "{:.2f}x", partial(operator.le, goal))

    yield ["Speed", "Bar", "Measured", ""]
    kept_aside = names(results, lambda name: name.endswith(KEPT_ASIDE))
    tuned = names(results, lambda name: is_of_network(name) and name not in kept_aside)
    for title, cases in (("open to tuning", tuned), ("kept aside", kept_aside)):
        ratios = speeds(results, cases)
        yield at_least(f"The worst of the cases {title}", 0.9, min(ratios, default=None))
        yield at_least("Their geometric mean", 1.3, statistics.geometric_mean(ratios) if ratios else None)
    for name in names(results, lambda name: name.startswith(LAUNCH)):
        yield at_least(name, LAUNCH_BARS[name.split()[1]], min(speeds(results, [name]), default=None))


def summaries(results: Results) -> list[Iterator[Row]]:
    parts = (
        (kind_rows, f"Speed beside {PYTORCH}", names(results, is_of_network)),
        (case_rows, "Bound by launches", names(results, lambda name: name.startswith(LAUNCH))),
        (bandwidth_rows, "Bound by memory, at worst", names(results, lambda name: name.startswith(BANDWIDTH))),
    )
    return [rows(results, title, cases) for rows, title, cases in parts if cases]


def describe_method(results: Results) -> str:
    return f"{describe_rounds(results)} Speed is the peer's time ÷ Tidemark's. Both may use TF32."


def figures(results: Results) -> str:
    return format_figures(results, describe_method(results), *summaries(results))


def format_op_comparison(results: Results) -> str:
    cases = case_rows(results, f"Beside {PYTORCH}, the worst first", names(results, lambda x: not x.startswith(LAUNCH)))
    tables = format_figures(results, describe_method(results), cases, *summaries(results))
    return f"{tables}\n\n{format_table(bar_rows(results))}"
