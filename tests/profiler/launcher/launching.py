"""Starts `tidemark` in a folder of its own, with sockets of its own."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest

PATIENCE = 60
FOREIGN = ("TIDEMARK_", "SLURM_", "OMPI_", "PMI", "MV2_", "RANK", "WORLD_SIZE", "CUDA_INJECTION", "NVTX_INJECTION")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def state_of(process):
    """R, S, T and so on; None once it has ended."""
    try:
        state = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == "Z" else state


def together(*settings):
    """A command that starts a holding_program for each of these variables: the first with 1 MiB, the next with 2."""
    starts = [f"{setting} holding_program {size} <&3 &" for size, setting in enumerate(settings, 1)]
    return ["bash", "-c", " ".join(["exec 3<&0;", *starts, "wait"])]


def scrape(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=PATIENCE) as reply:
        return reply.read().decode()


def series_in(text, metric, **wanted):
    """The labels and the value of each series that has the wanted labels."""
    found = [
        (dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
        for labels, value in re.findall(rf"^{metric}(\{{.*\}})? (\S+)$", text, re.MULTILINE)
    ]
    return [(labels, value) for labels, value in found if wanted.items() <= labels.items()]


class Shell:
    def __init__(self, prefix, folder, sockets):
        self.folder = folder
        self.sockets = sockets
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)} | {
            "PATH": f"{prefix}/bin:{prefix}/libexec/tidemark:{os.environ['PATH']}",
            "TIDEMARK_SOCKET_FOLDER": str(sockets),
            "TIDEMARK_HOST_CAPACITY": "1GiB",
        }
        self.started = []

    def start(self, *words, variables=None, **options):
        """Heads a process group, as a shell's job does."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = pipes | {"text": True, "process_group": 0} | options
        process = subprocess.Popen(words, cwd=self.folder, env=self.variables | (variables or {}), **options)
        self.started.append(process)
        return process

    def run(self, *words, stdin="", **options):
        process = self.start(*words, **options)
        out, err = process.communicate(stdin, timeout=PATIENCE)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def launch(self, *words, **options):
        return self.run("tidemark", "run", *words, **options)

    def serve(self, *words):
        """Returns the launcher and the address of its metrics."""
        launcher = self.start("tidemark", "run", "--metrics", "0", *words)
        return launcher, launcher.stderr.readline().split()[-1]

    def members(self, launcher, count):
        """Waits for that many holding_programs, and returns their ids."""
        ids = [int(launcher.stdout.readline()) for _ in range(count)]
        eventually(lambda: all(any(self.sockets.glob(f"launch.*/{process}.member")) for process in ids))
        return ids

    def report(self, name):
        return json.loads(self.run("tidemark", "report", "--json", name).stdout)

    def leftovers(self):
        """The names of the files in the socket folder, at any depth."""
        return sorted(path.name for path in self.sockets.rglob("*") if not path.is_dir())

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())


@pytest.fixture(name="shell")
def shell_fixture(prefix, tmp_path):
    # pytest's own folders are too deep for a socket.
    with tempfile.TemporaryDirectory() as sockets:
        shell = Shell(prefix, tmp_path, Path(sockets))
        yield shell
        for process in shell.started:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            with process:
                pass
