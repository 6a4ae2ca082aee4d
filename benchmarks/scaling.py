#!/usr/bin/env python3
"""Measure CPU time and peak memory at one size and at ten times that, and print the result as Markdown.

It covers traces, recordings, live blocks and live buffers, all on the host device.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from comparison import Row, format_figures
from samples import Results, add_json_option, describe_machine, save

HERE = Path(__file__).resolve().parent
# Linear growth gives 10, and quadratic 100. Between them there is room for what outgrows the processor's caches.
MOST_GROWTH = 30


@dataclass(frozen=True, order=True)
class Cost:
    cpu_seconds: float
    peak_rss_bytes: int


Stages = Iterator[tuple[str, Cost]]


def execute(*command: str | Path, output: Path | None = None, record: Path | None = None) -> Cost:
    """Linux starts a child's peak memory at this script's own, so none reads less than that."""
    environment = {name: text for name, text in os.environ.items() if not name.startswith("TIDEMARK_")}
    if record is not None:
        environment["TIDEMARK_RECORD"] = str(record)
    with (output or Path(os.devnull)).open("w") as results, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, env=environment, stdout=results, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            words = " ".join(map(str, command))
            raise ChildProcessError(f"{words} ended with status {process.returncode}: {errors.read()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


@dataclass
class Programs:
    prefix: Path
    scratch: Path

    def tidemark(self, *arguments: str | Path, output: Path | None = None) -> Cost:
        return execute(self.prefix / "bin/tidemark", *arguments, output=output)

    def crowd(self, case: str, count: int, record: Path | None = None) -> Stages:
        program, output = self.prefix / "libexec/tidemark/tidemark-crowd-benchmark", self.scratch / "stages.json"
        execute(program, case, str(count), output=output, record=record)
        for figures in map(json.loads, output.read_text().splitlines()):
            yield figures.pop("stage"), Cost(**figures)

    def read(self, recording: Path) -> Stages:
        report, trace = self.scratch / "report.json", self.scratch / "trace.csv"
        yield "opening and seeking", execute(self.prefix / "libexec/tidemark/tidemark-recording-benchmark", recording)
        yield "report", self.tidemark("report", recording, "--json", output=report)
        if json.loads(report.read_text())["dropped_events"]:
            raise ChildProcessError("a recording dropped events, so it is not of its size; try on a quieter machine")
        yield "check", self.tidemark("check", recording, "--max-peak", "100GiB")
        yield "diff", self.tidemark("diff", recording, recording)
        yield "export for Perfetto", self.tidemark("export", recording, "--format", "perfetto", "-o", "-")
        yield "export as a trace", self.tidemark("export", recording, "-o", trace)
        yield "replay of that trace", self.tidemark("replay", trace, "--device", "host")

    def long_recording(self, passes: int) -> Stages:
        trace = self.prefix / "share/tidemark/traces/gpt2_train_varlen.csv.zst"
        file = self.scratch / "long.tidemark"
        yield "writing", self.tidemark("replay", trace, "--device", "host", "--passes", str(passes), "--record", file)
        yield from self.read(file)

    def crowded_recording(self, blocks: int) -> Stages:
        file = self.scratch / "crowded.tidemark"
        yield from self.crowd("recorded", blocks, record=file)
        yield from self.read(file)


def compare(title: str, measure: Callable[[int], Stages], size: int, results: Results) -> None:
    """Each figure gets two samples: the least cost of all rounds at `size`, and at ten times that."""
    least: dict[str, dict[int, Cost]] = {}
    for factor in (1, 10) * results.rounds:
        for stage, cost in measure(factor * size):
            costs = least.setdefault(stage, {})
            costs[factor] = min(cost, costs.get(factor, cost))

    samples = results.samples[title.format(f"{size:,} and {10 * size:,}")]
    for stage, costs in least.items():
        samples[f"{stage}/cpu_seconds"] = [costs[1].cpu_seconds, costs[10].cpu_seconds]
        samples[f"{stage}/peak_rss_bytes"] = [costs[1].peak_rss_bytes, costs[10].peak_rss_bytes]


def growth_rows(results: Results) -> Iterator[Row]:
    yield ["", "CPU ms", "at 10x", "Growth", "Peak MiB", "at 10x", "Growth", f"At most {MOST_GROWTH}"]
    for case, samples in results.samples.items():
        yield [f"**{case}**", *[""] * 7]
        for stage in dict.fromkeys(key.rpartition("/")[0] for key in samples):
            times, peaks = samples[f"{stage}/cpu_seconds"], samples[f"{stage}/peak_rss_bytes"]
            time, memory = times[1] / times[0], peaks[1] / peaks[0]
            yield [
                stage,
                *(f"{seconds * 1e3:,.1f}" for seconds in times),
                f"{time:.1f}",
                *(f"{peak / 2**20:,.0f}" for peak in peaks),
                f"{memory:.1f}",
                "met" if max(time, memory) <= MOST_GROWTH else "**missed**",
            ]


def main() -> int:
    installed = any(HERE.glob("tidemark-*benchmark"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=1, metavar="N", help="take the least of N")
    parser.add_argument(
        "--prefix", type=Path, default=HERE.parents[1] if installed else HERE.parent / "build", help="has bin/tidemark"
    )
    add_json_option(parser)
    arguments = parser.parse_args()

    results = Results(device="host:0", rounds=arguments.rounds)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            programs = Programs(arguments.prefix, Path(scratch))
            cases: list[tuple[str, Callable[[int], Stages], int]] = [
                ("A recording of {} passes of GPT-2", programs.long_recording, 5),
                ("A recording of {} live blocks", programs.crowded_recording, 100_000),
                ("{} small blocks", partial(programs.crowd, "small"), 100_000),
                ("{} pinned blocks", partial(programs.crowd, "pinned"), 100_000),
                ("{} large blocks, at the limit", partial(programs.crowd, "large"), 2_000),
                ("{} buffers, at the limit", partial(programs.crowd, "buffers"), 20_000),
            ]
            for case in cases:
                compare(*case, results)
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    describe_machine(results, arguments.prefix)
    if arguments.json:
        save(results, arguments.json)
    method = "One round." if results.rounds == 1 else f"The least of {results.rounds} rounds."
    print(format_figures(results, method, growth_rows(results)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
