#!/usr/bin/env python3
"""Compare Tidemark's allocator with its peers on the first GPU, and print the result as Markdown.

Run it with the Python that has PyTorch. Without a GPU it measures Tidemark alone, on the host device.
With --buffers it compares buffers and workspaces with plain CUDA instead, which needs a GPU and no PyTorch.
With --ops it compares ops with those of PyTorch, on the cases in op_cases.txt.
With --tensors it compares the two allocators of PyTorch through c10::Allocator::allocate, which needs a GPU.
With --run it measures what `tidemark run` adds to a step and a tensor, which needs a GPU, PyTorch and torchvision.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from buffer_comparison import format_buffer_comparison
from comparison import ASYNC, EXPANDABLE, PYTORCH, TIDEMARK, UNTIMED, format_comparison, format_tensor_comparison
from op_cases import TABLE, read_cases
from op_comparison import compare_ops, format_op_comparison
from run_comparison import PARTS, compare_runs, format_run_comparison
from samples import Results, add_json_option, describe_machine, save

HERE = Path(__file__).resolve().parent
FIGURES = (
    "ns_per_event",
    "cold_ms",
    "reserved_over_live",
    "third_pass_driver_calls",
    "pass_ms",
    "limit_over_live",
    "remapped_pages",
    "pairs_per_second",
    "dropped_events",
    "tidemark",
    "baseline",
    "driver_calls",
)
NO_PYTORCH = f"PyTorch is left out, as {sys.executable} does not have it."

# Measures one contender once, and adds its samples.
Turn = Callable[[Results], None]


class ChildError(Exception):
    """A child process gave no result."""


@dataclass
class Job:
    """One run of the benchmark program."""

    name: str
    contender: str = "tidemark"
    variables: dict[str, str] = field(default_factory=dict)
    cases: str = "^(replay|pairs)/"


def execute(command: list[str], variables: dict[str, str]) -> str:
    # Every allocator is measured with its defaults, whatever the shell has set.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TIDEMARK_", "PYTORCH_"))}
    environment = inherited | variables
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ChildError(str(error)) from error
    if done.returncode != 0:
        raise ChildError(f"{Path(command[0]).name} ended with status {done.returncode}: {done.stderr.strip()[-1000:]}")
    return done.stdout


def collect(job: Job, command: list[str], results: Results) -> None:
    try:
        report = json.loads(execute([*command, "--benchmark_format=json"], job.variables))
    except (ChildError, json.JSONDecodeError) as error:
        results.failures[job.name] = str(error)
        return
    results.device = results.device or report["context"]["device"]
    for run in report["benchmarks"]:
        case = run["name"].partition("/iterations:")[0]
        if run.get("error_occurred"):
            results.failures[f"{job.name}, {case}"] = run["error_message"]
        for figure in FIGURES:
            if figure in run:
                results.samples[job.name][f"{case}/{figure}"].append(run[figure])


def measure(job: Job, program: Path, traces: list[Path], results: Results) -> None:
    flags = [f"--contender={job.contender}", f"--benchmark_filter={job.cases}"]
    collect(job, [str(program), *flags, *map(str, traces)], results)


def build_pytorch_module(torch: Path, folder: Path) -> Path:
    module = folder / "pytorch_contender.so"
    # nvcc is here only because it knows where CUDA's headers are. The module uses PyTorch's own CUDA runtime.
    compile_flags = ["-std=c++20", "-O2", "-Xcompiler=-fPIC", "-isystem", str(torch / "include")]
    link_flags = ["-shared", "--cudart=none", f"-L{torch}/lib", "-lc10_cuda", "-lc10", f"-Xlinker=-rpath={torch}/lib"]
    execute(["nvcc", *compile_flags, str(HERE / "pytorch_contender.cpp"), *link_flags, "-o", str(module)], {})
    return module


def peers(folder: Path, results: Results) -> list[Job]:
    jobs = [Job(ASYNC, "cuda-async")]
    torch = importlib.util.find_spec("torch")  # importing it would take seconds
    if torch is None or torch.origin is None:
        results.notes.append(NO_PYTORCH)
        return jobs
    print("Building the PyTorch module", file=sys.stderr)
    try:
        module = build_pytorch_module(Path(torch.origin).parent, folder)
    except ChildError as error:
        results.failures[PYTORCH] = str(error)
        return jobs
    for name, mode, cases in ((PYTORCH, False, "^(replay|pairs)/"), (EXPANDABLE, True, "^(replay|limit|pairs)/")):
        jobs.append(Job(name, str(module), {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{mode}"}, cases))
    return jobs


def interleave(turns: Mapping[str, Turn], results: Results, rounds: int, deadline: float) -> None:
    names = list(turns)
    round_seconds = 0.0
    while results.rounds == 0 or (results.rounds < rounds and time.monotonic() + round_seconds < deadline):
        start = time.monotonic()
        results.rounds += 1
        for name in names:
            print(f"Round {results.rounds}: {name}", file=sys.stderr)
            turns[name](results)
        names = names[1:] + names[:1]  # nobody always goes first
        round_seconds = time.monotonic() - start


def compare(program: Path, traces: list[Path], rounds: int, seconds: float) -> Results:
    deadline = time.monotonic() + seconds
    results = Results(traces=[trace.name for trace in traces])

    # These cases have no peer to be interleaved with. Running them also tells which device there is.
    print("Measuring Tidemark among holes", file=sys.stderr)
    measure(Job(TIDEMARK, cases="^host_holes/"), program, traces, results)

    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            Job(TIDEMARK, cases="^(replay|limit|recorded|pairs)/"),
            Job(UNTIMED, variables={"TIDEMARK_TIMING": "off"}),
        ]
        if results.device.startswith("host"):
            results.notes.append("There is no GPU: this is Tidemark alone, on the host device, which lives in RAM.")
        else:
            jobs += peers(Path(folder), results)

        turns = {job.name: partial(measure, job, program, traces) for job in jobs}
        interleave(turns, results, rounds, deadline)
    return results


def compare_tensors(program: Path, prefix: Path, traces: list[Path], rounds: int, seconds: float) -> Results:
    deadline = time.monotonic() + seconds
    results = Results(traces=[trace.name for trace in traces])
    with tempfile.TemporaryDirectory() as folder:
        jobs = [job for job in peers(Path(folder), results) if job.name != ASYNC]
        jobs = [Job(job.name, job.contender, job.variables | {"BENCHMARK_TENSORS": "pytorch"}) for job in jobs]
        if jobs:
            jobs.append(
                Job(TIDEMARK, jobs[0].contender, {"BENCHMARK_TENSORS": str(prefix / "lib/libtidemark_torch.so")})
            )
        interleave({job.name: partial(measure, job, program, traces) for job in jobs}, results, rounds, deadline)
    return results


def main() -> int:
    installed = any(HERE.glob("tidemark-*benchmark"))
    program = (HERE if installed else HERE.parent / "build/libexec/tidemark") / "tidemark-benchmark"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, metavar="TRACE", help="logs to add to the bundled traces")
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--buffers", action="store_true", help="measure buffers and workspaces, not the allocator")
    subject.add_argument("--ops", nargs="?", const="", metavar="REGEX", help="measure ops: every case, or only these")
    subject.add_argument("--tensors", action="store_true", help="measure the allocators through PyTorch's interface")
    subject.add_argument(
        "--run", nargs="*", choices=PARTS, help="measure the overhead of tidemark run: every part, or only these"
    )
    parser.add_argument("--teams", type=int, default=6, help="with --run, the processes for each way of a step (6)")
    parser.add_argument("--kept-aside", action="store_true", help="with --ops, also the cases that are kept aside")
    parser.add_argument("--cases", type=Path, default=TABLE, metavar="FILE", help="with --ops, another table of cases")
    add_json_option(parser)
    parser.add_argument("--rounds", type=int, default=5, help="the most rounds, except with --run (default: 5)")
    parser.add_argument("--seconds", type=float, help="start no round that would end later (90; --tensors: 50)")
    parser.add_argument("--program", type=Path, default=program, help="where tidemark-benchmark is")
    arguments = parser.parse_args()

    is_run = arguments.run is not None
    if arguments.teams < 1:
        parser.error("--teams must be at least 1")
    if (arguments.buffers or is_run or arguments.ops is not None) and arguments.traces:
        parser.error("--buffers, --ops and --run take no traces")
    if arguments.seconds is None:
        arguments.seconds = 50 if arguments.tensors else 90
    program = arguments.program.resolve()
    prefix = (program.parent / "../..").resolve()
    if is_run:
        program = prefix / "bin/tidemark"
    if arguments.buffers or arguments.ops is not None:
        program = program.with_name(f"tidemark-{'buffer' if arguments.buffers else 'op'}-benchmark")
    for path in (program, arguments.cases, *arguments.traces):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    traces = [*sorted((prefix / "share/tidemark/traces").glob("*.csv.zst")), *arguments.traces]
    if len({trace.name for trace in traces}) < len(traces):
        parser.error("two traces have the same file name")

    if arguments.buffers:
        results, show = Results(rounds=1), format_buffer_comparison
        collect(Job(TIDEMARK), [str(program)], results)
    elif is_run:
        results = compare_runs(program, arguments.run or PARTS, arguments.teams, arguments.seconds)
        show = format_run_comparison
    elif arguments.tensors:
        results = compare_tensors(program, prefix, traces, arguments.rounds, arguments.seconds)
        show = format_tensor_comparison
    elif arguments.ops is not None:
        cases = read_cases(arguments.cases, arguments.ops, with_kept_aside=arguments.kept_aside)
        results, show = compare_ops(program, cases, arguments.rounds), format_op_comparison
    else:
        results, show = compare(program, traces, arguments.rounds, arguments.seconds), format_comparison
    describe_machine(results, prefix)
    if arguments.json:
        save(results, arguments.json)
    print(show(results))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
