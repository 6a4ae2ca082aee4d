"""What the ledger's tests, and the programs that they watch, have in common."""

import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import urllib.request
from pathlib import Path

MIB = 1 << 20


def watched(prefix, recording, with_hook=False):
    """The environment of a program that is watched, with its metrics on a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    library = str(prefix / "lib/libtidemark_inject.so")
    hook = {"PYTHONPATH": str(prefix / "share/tidemark/python/startup")} if with_hook else {}
    return (
        os.environ
        | hook
        | {
            "CUDA_INJECTION64_PATH": library,
            "NVTX_INJECTION64_PATH": library,
            "TIDEMARK_RECORD": str(recording),
            "TIDEMARK_METRICS": f"127.0.0.1:{port}",
        }
    )


class Scrape:
    def __init__(self, environment=os.environ):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{environment['TIDEMARK_METRICS']}/metrics", timeout=20) as answer:
            self.series = re.findall(r"^tidemark_(\w+)\{(.*)\} (\S+)$", answer.read().decode(), re.MULTILINE)

    def sum(self, metric, **labels):
        """Over the series that have those labels. None if there is none."""
        wanted = [f'{name}="{value}"' for name, value in labels.items()]
        found = [float(value) for name, has, value in self.series if name == metric and all(w in has for w in wanted)]
        return int(sum(found)) if found else None


def tidemark(prefix, *arguments):
    return subprocess.run(
        [prefix / "bin/tidemark", *arguments], capture_output=True, text=True, timeout=30, check=False
    )


def report(prefix, recording):
    outcome = tidemark(prefix, "report", recording, "--json")
    assert outcome.returncode == 0, outcome.stderr
    return json.loads(outcome.stdout)


def by_site(rows, figure):
    return {(row["label"], row["scopes"]): row[figure] for row in rows}


GUEST = "inject_guest"

# Starts the fake driver, and defines the guest's functions.
PROLOGUE = """
import ctypes, os, signal, sys, time
from inject_support import MIB, Scrape
if preloaded := os.environ.get("PRELOADED_CUPTI"):
    ctypes.CDLL(preloaded)
guest = ctypes.CDLL(sys.argv[1])
for function in (guest.allocate, guest.allocate_self_reported, guest.upload):
    function.argtypes = [ctypes.c_uint64, ctypes.c_uint64]
guest.release.argtypes = [ctypes.c_uint64]
driver = ctypes.CDLL(sys.argv[2])
driver.cuInit(0)
"""


class Program:
    def __init__(self, prefix, folder):
        self.prefix = prefix
        self.recording = folder / "run.tidemark"
        self.guest = prefix / f"libexec/tidemark/{GUEST}.so"
        self.driver = prefix / "libexec/tidemark/libfake_driver.so"

    def run(self, body, status=0, **variables):
        environment = watched(self.prefix, self.recording) | variables
        script = self.recording.with_name("program.py")
        script.write_text(PROLOGUE + textwrap.dedent(body))
        outcome = subprocess.run(
            [sys.executable, "-B", script, self.guest, self.driver],
            env=environment | {"PYTHONPATH": str(Path(__file__).parent)},
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert outcome.returncode == status, outcome.stderr
        return outcome

    def report(self):
        return report(self.prefix, self.recording)
