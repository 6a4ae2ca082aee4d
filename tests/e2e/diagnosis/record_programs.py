"""Runs the programs under `tidemark run --record` on a GPU, and says of each run whether its verdict is right.

Each run leaves NAME.MODE.log and its recordings, NAME.MODE*.tidemark, in the folder. The programs run in the Python
that runs this command. The exit status is 1 if any verdict is wrong.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from expectations import PROGRAMS, Command, Program
from verdicts import judge

JOBS = 12
TIMEOUT_SECONDS = 180
GRACE_SECONDS = 10

MODE_FLAGS = {"plain": [], "allocator": ["--allocator"]}

# The runs share the machine's cores, and need no network.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Run:
    program: Program
    mode: str

    def __str__(self) -> str:
        return f"{self.program.name}.{self.mode}"

    def recordings(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(f"{self}*.tidemark"))

    def log(self, folder: Path) -> Path:
        return folder / f"{self}.log"


RUNS = [Run(program, mode) for program in PROGRAMS.values() for mode in program.modes]


def judge_recordings(tidemark: Path, run: Run, folder: Path, *, has_executable: bool = False) -> list[str]:
    """What is wrong in the reports of a run's recordings."""
    reports = []
    for recording in run.recordings(folder):
        result = subprocess.run([tidemark, "report", recording, "--json"], capture_output=True, text=True)
        if result.returncode != 0:
            return [f"cannot report {recording.name}: {' '.join(result.stderr.split())}"]
        reports.append(json.loads(result.stdout))
    return judge(run.program, reports, has_executable=has_executable)


def record_and_judge(tidemark: Path, run: Run, folder: Path, timeout: float = TIMEOUT_SECONDS) -> list[str]:
    """Records a run in `folder`, in place of any earlier one, and returns what is wrong with it."""
    for stale in run.recordings(folder):
        stale.unlink()
    program = run.program

    # A copy runs in a folder of its own, as a user's program does not lie among Tidemark's files.
    with tempfile.TemporaryDirectory(prefix="program-") as workspace, run.log(folder).open("w") as log:
        shutil.copy(program.source, workspace)
        try:
            if program.command is Command.NVCC:
                build = ["nvcc", "-g", "-arch=native", program.source.name, "-o", program.name]
                if execute(build, workspace, log, timeout) != 0:
                    return ["does not compile"]
            launcher = [tidemark, "run", "--record", folder.resolve() / f"{run}.tidemark", *MODE_FLAGS[run.mode]]
            status = execute([*launcher, "--", *command_line(program)], workspace, log, timeout)
        except subprocess.TimeoutExpired:
            return [f"still running after {timeout:g} s"]
        except FileNotFoundError as error:
            return [f"cannot start {error.filename}"]

        expected = 1 if program.fault and program.fault.kind == "oom" else 0
        differences = [] if status == expected else [f"exit status {status}, expected {expected}"]
        # Native frames are resolved from the executable, so it must still be there.
        return differences + judge_recordings(tidemark, run, folder, has_executable=True)


def command_line(program: Program) -> list[str]:
    match program.command:
        case Command.PYTHON:
            return [sys.executable, program.source.name]
        case Command.TORCHRUN:
            options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={program.processes}"]
            return [sys.executable, "-m", "torch.distributed.run", *options, program.source.name]
        case Command.NVCC:
            return [f"./{program.name}"]


def execute(command: list[str | Path], workspace: str, log: TextIO, timeout: float) -> int:
    """Returns a command's exit status. On a time-out, ends its whole process group and raises TimeoutExpired."""
    with subprocess.Popen(
        command,
        cwd=workspace,
        env=ENVIRONMENT | os.environ,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    ) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            # SIGTERM comes first because torchrun's ranks are outside the group, and it must pass the signal on.
            os.killpg(process.pid, signal.SIGTERM)
            try:
                process.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            raise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the recordings and logs go")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the programs to run; by default all")
    parser.add_argument("--mode", choices=MODE_FLAGS, help="run in this mode only")
    parser.add_argument("-j", "--jobs", type=int, default=JOBS, help="runs at a time (default: %(default)s)")
    parser.add_argument("--timeout", type=float, default=TIMEOUT_SECONDS, help="seconds a run (default: %(default)s)")
    parser.add_argument("--judge-only", action="store_true", help="run nothing, and judge the folder's recordings")
    arguments = parser.parse_intermixed_args()

    if unknown := sorted(set(arguments.names) - PROGRAMS.keys()):
        parser.error(f"no such program: {', '.join(unknown)}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not (found := shutil.which("tidemark")):
        parser.error("tidemark is not on PATH")
    tidemark = Path(found).absolute()
    names = arguments.names or PROGRAMS
    runs = [run for run in RUNS if run.program.name in names and arguments.mode in (None, run.mode)]
    if not runs:
        parser.error(f"none of these programs runs in the mode {arguments.mode}")
    arguments.folder.mkdir(parents=True, exist_ok=True)

    def attempt(run: Run) -> tuple[bool, str]:
        start = time.monotonic()
        if arguments.judge_only:
            differences = judge_recordings(tidemark, run, arguments.folder)
        else:
            differences = record_and_judge(tidemark, run, arguments.folder, arguments.timeout)
        return not differences, f"{run!s:42}{time.monotonic() - start:4.0f} s  {'; '.join(differences) or 'ok'}"

    right = 0
    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        for future in as_completed([pool.submit(attempt, run) for run in runs]):
            is_right, line = future.result()
            right += is_right
            print(line, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{right} of {len(runs)} runs are ok")
    return 0 if right == len(runs) else 1


if __name__ == "__main__":
    sys.exit(main())
