"""Connections that say nothing, or read nothing, keep nobody else out. Nothing here waits for a timeout to help."""

import contextlib
import gzip
import http.client
import socket
import urllib.parse

import pytest
from launching import PATIENCE, eventually, scrape, series_in, shell_fixture  # noqa: F401

# The launcher can have fewer descriptors than there are connections.
DESCRIPTORS = 512
CONNECTIONS = 600


def serve(shell, *command):
    words = ["tidemark", "run", "--metrics", "0", *command]
    launcher = shell.start("sh", "-c", f'ulimit -n {DESCRIPTORS}; exec "$@"', "sh", *words)
    return launcher, launcher.stderr.readline().split()[-1]


@contextlib.contextmanager
def crowd(family, address, count=CONNECTIONS, sending=b""):
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(socket.socket(family))
            connection.connect(address)
            connection.send(sending)
        yield


@pytest.mark.parametrize("sending", [b"", b"GET /metrics HTTP/1.1\r\nHost:", b"GET /metrics HTTP/1.1\r\n\r\n"])
def test_they_do_not_hold_up_a_scrape_or_the_end(shell, sending):
    launcher, address = serve(shell, "cat")
    with crowd(socket.AF_INET, ("127.0.0.1", urllib.parse.urlsplit(address).port), sending=sending):
        assert series_in(scrape(address), "tidemark_run_processes") == [({}, 0)]
        launcher.communicate(timeout=PATIENCE)
    assert launcher.returncode == 0


def test_a_request_in_pieces_is_answered_while_others_are(shell):
    _, address = serve(shell, "cat")
    with socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(address).port), PATIENCE) as slow:
        for piece in [b"GET /met", b"rics?x=1 HTTP/1.1\r\naccept-encoding: gzip\r\n\r", b"\n"]:
            scrape(address)
            slow.sendall(piece)
        with http.client.HTTPResponse(slow) as reply:
            reply.begin()
            assert (reply.status, reply.getheader("Content-Encoding")) == (200, "gzip")
            assert series_in(gzip.decompress(reply.read()).decode(), "exposer_scrapes_total") == [({}, 3)]


def test_they_do_not_keep_a_process_out_of_the_run(shell):
    launcher, address = serve(shell, "sh", "-c", "read _; holding_program 3")
    (path,) = eventually(lambda: list(shell.sockets.glob("launch.*/socket")))
    with crowd(socket.AF_UNIX, str(path)):
        print(file=launcher.stdin, flush=True)
        shell.members(launcher, 1)
        assert series_in(scrape(address), "tidemark_run_processes") == [({}, 1)]
        assert "3.00 MiB on host:0" in launcher.communicate(timeout=PATIENCE)[1]


def test_they_do_not_keep_a_viewer_out(shell):
    (process,) = shell.members(shell.start("tidemark", "run", "holding_program", "3"), 1)
    with crowd(socket.AF_UNIX, str(shell.sockets / f"{process}.socket"), count=40):
        assert shell.report(str(process))["peak_live_bytes"] == 3 << 20
