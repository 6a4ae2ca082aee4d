"""Processes and servers for the fleet's tests. All of them listen on loopback, on ports that were free."""

import http.client
import os
import re
import socket
import subprocess
import threading
import time
from collections import namedtuple
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

Series = namedtuple("Series", "metric type labels")


def assert_eventually(check, patience=60):
    """Returns what `check` does, once it no longer fails. It is given far longer than it needs."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return check()
        except (AssertionError, ConnectionError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def get(address, path):
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        body = reply.read().decode()
    assert reply.status == 200, f"{path}: {body}"
    return body


def scrape(address):
    """Every series at an endpoint. The parts of a histogram go under its own name."""
    found = []
    for line in get(address, "/metrics").splitlines():
        if line.startswith("# TYPE "):
            metric, metric_type = line.split()[2:]
        elif not line.startswith("#"):
            found.append(Series(metric, metric_type, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', line))))
    return found


@contextmanager
def running(command, lines=1, **variables):
    """Gives the first lines that workloads print, and ends them by closing their input."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TIDEMARK_")}
    environment |= {"OPENBLAS_NUM_THREADS": "1", **variables}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        yield [process.stdout.readline().strip() for _ in range(lines)]
    assert process.returncode == 0


@contextmanager
def linked(prefix, *arguments):
    """The address of a workload that serves its own metrics."""
    with running([prefix / "libexec/tidemark/fleet_workload", *arguments], TIDEMARK_METRICS="0") as (address,):
        yield address


@contextmanager
def launched(prefix, folder, *commands):
    """The address of one `tidemark run`, with a rank for each of some shell commands."""
    address = free_address()
    # The shell would give /dev/null to what it starts in the background.
    script = "exec 3<&0; " + "".join(f"RANK={rank} {command} <&3 & " for rank, command in enumerate(commands)) + "wait"
    launcher = [prefix / "bin/tidemark", "run", "--metrics", address, "--record", folder / "run.tidemark"]
    with running([*launcher, "--", "sh", "-c", script], len(commands), TIDEMARK_SOCKET_FOLDER=str(folder / "sockets")):
        yield address


@contextmanager
def serving(text):
    """The address of a server that answers every request with `text`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
