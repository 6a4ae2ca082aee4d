#!/usr/bin/env python3
"""Compare Tidemark with its peers on the first GPU, and print the result as Markdown, with the worst ratio first.

Run it with the Python that has the peers: PyTorch, CuPy and librmm. One that is missing is left out. Without a GPU it
measures Tidemark alone, on the host device. With no subject named, it measures the allocator.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import allocator_comparison
import buffer_comparison
import op_comparison
import run_comparison
from allocator_parts import PARTS, USUAL_PARTS, Plan, compare_allocators
from comparison import TIDEMARK, format_table
from contenders import Contender
from op_cases import TABLE, read_cases
from ranking import Match, ranking_rows
from samples import Results, add_json_option, describe_machine, save

HERE = Path(__file__).resolve().parent


def measure_allocator(program: Path, arguments: argparse.Namespace) -> Results:
    plan = Plan(program, arguments.allocator or USUAL_PARTS, arguments.traces, arguments.tables, arguments.modules)
    return compare_allocators(plan, arguments.rounds, arguments.seconds or 65)


def measure_buffers(program: Path, _: argparse.Namespace) -> Results:
    results = Results(rounds=1)
    Contender(TIDEMARK).run([program], results)
    return results


def measure_ops(program: Path, arguments: argparse.Namespace) -> Results:
    cases = read_cases(arguments.cases, arguments.ops, with_kept_aside=arguments.kept_aside)
    return op_comparison.compare_ops(program, cases, arguments.rounds)


def measure_run(program: Path, arguments: argparse.Namespace) -> Results:
    parts = arguments.run or run_comparison.PARTS
    return run_comparison.compare_runs(program, parts, arguments.teams, arguments.seconds or 90)


@dataclass(frozen=True)
class Subject:
    program: str  # under the prefix
    measure: Callable[[Path, argparse.Namespace], Results]
    matches: Callable[[Results], Iterable[Match]]
    show: Callable[[Results], str]


# By their options.
SUBJECTS = {
    "allocator": Subject(
        "libexec/tidemark/tidemark-benchmark",
        measure_allocator,
        allocator_comparison.matches,
        allocator_comparison.format_allocator_comparison,
    ),
    "buffers": Subject(
        "libexec/tidemark/tidemark-buffer-benchmark",
        measure_buffers,
        buffer_comparison.matches,
        buffer_comparison.format_buffer_comparison,
    ),
    "ops": Subject(
        "libexec/tidemark/tidemark-op-benchmark", measure_ops, op_comparison.matches, op_comparison.format_op_comparison
    ),
    "run": Subject("bin/tidemark", measure_run, run_comparison.matches, run_comparison.format_run_comparison),
}


def make_parser() -> argparse.ArgumentParser:
    installed = any(HERE.glob("tidemark-*benchmark"))
    program = (HERE if installed else HERE.parent / "build/libexec/tidemark") / "tidemark-benchmark"
    parser = argparse.ArgumentParser(description=__doc__)
    add_json_option(parser)
    parser.add_argument("--rounds", type=int, default=5, help="the most rounds, except with --run (default: 5)")
    parser.add_argument("--seconds", type=float, help="start no round that would end later (65; --run: 90)")
    parser.add_argument("--program", type=Path, default=program, metavar="FILE", help="another tidemark-benchmark")

    add = parser.add_argument_group("the allocator, through every interface").add_argument
    add("--allocator", nargs="*", choices=PARTS, help="every part but internals, or only these")
    add("traces", nargs="*", type=Path, metavar="TRACE", help="logs to add to the bundled traces")
    add("--tables", nargs="+", type=Path, default=[], metavar="FILE", help="tables of lifetimes, as minimalloc's")
    add("--modules", type=Path, metavar="FOLDER", help="keep the peers' modules here, to spare compiling them again")
    add("--figures", action="store_true", help="first print every contender's figures")

    add = parser.add_argument_group("buffers and workspaces, beside plain CUDA").add_argument
    add("--buffers", action="store_const", const=True, help="needs a GPU")

    add = parser.add_argument_group("ops, beside PyTorch's").add_argument
    add("--ops", nargs="?", const="", metavar="REGEX", help="every case of op_cases.txt, or only these")
    add("--kept-aside", action="store_true", help="also the cases that are kept aside")
    add("--cases", type=Path, default=TABLE, metavar="FILE", help="another table of cases")

    add = parser.add_argument_group("what `tidemark run` adds to a PyTorch program").add_argument
    add("--run", nargs="*", choices=run_comparison.PARTS, help="every part, or only these; needs a GPU and torchvision")
    add("--teams", type=int, default=6, help="the processes for each way of a step (default: 6)")
    return parser


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    names = [name for name in SUBJECTS if getattr(arguments, name) is not None] or ["allocator"]
    prefix = (arguments.program.resolve().parent / "../..").resolve()
    if arguments.teams < 1:
        parser.error("--teams must be at least 1")
    if "allocator" not in names and (arguments.traces or arguments.tables or arguments.figures):
        parser.error("only --allocator takes traces, --tables and --figures")
    if arguments.json and names[1:]:
        parser.error("--json takes the results of one subject")
    if arguments.modules and not arguments.modules.is_dir():
        parser.error(f"{arguments.modules} is not a folder")
    programs = [prefix / SUBJECTS[name].program for name in names]
    for path in (*programs, arguments.cases, *arguments.traces, *arguments.tables):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    arguments.traces[:0] = sorted((prefix / "share/tidemark/traces").glob("*.csv.zst"))
    for files in (arguments.traces, arguments.tables):
        if len({path.name for path in files}) < len(files):
            parser.error("two traces or tables have the same file name")

    measured = {name: SUBJECTS[name].measure(program, arguments) for name, program in zip(names, programs, strict=True)}
    for results in measured.values():
        describe_machine(results, prefix)
        if arguments.json:
            save(results, arguments.json)

    if arguments.figures:
        print(allocator_comparison.format_all_figures(measured["allocator"]), end="\n\n")
    reports = [SUBJECTS[name].show(results) for name, results in measured.items()]
    matches = (match for name, results in measured.items() for match in SUBJECTS[name].matches(results))
    if (rows := list(ranking_rows(matches)))[1:]:
        reports.insert(0, format_table(rows))
    print(*reports, sep="\n\n")
    return 1 if any(results.failures for results in measured.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
