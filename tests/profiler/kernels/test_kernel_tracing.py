"""Tracing kernels, from the switch to the tools. Most tests run on a fake CUPTI, and again on the GPU."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

on_both = pytest.mark.parametrize("backend", ["fake", pytest.param("gpu", marks=pytest.mark.gpu)])


class Program:
    """A traced_program, with a recording and a socket."""

    def __init__(self, prefix, folder, backend, variables, launcher=()):
        self.prefix = prefix
        self.recording = folder / "run.tidemark"
        self.environment = os.environ | {"TIDEMARK_SOCKET_FOLDER": str(folder)}
        programs = prefix / "libexec/tidemark"
        self.process = subprocess.Popen(
            [
                *launcher,
                programs / "traced_program",
                *([programs / "libfake_activity.so"] if backend == "fake" else []),
            ],
            env=self.environment | {"TIDEMARK_RECORD": str(self.recording), "TIDEMARK_ATTACH": "on"} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def do(self, *commands):
        """The answer to the last."""
        for command in commands:
            print(command, file=self.process.stdin, flush=True)
            answer = []
            while (line := self.process.stdout.readline()) != ".\n":
                assert line, self.process.stderr.read()
                answer.append(line)
        return "".join(answer).strip()

    def series(self, metric, *labels):
        """The metric's values by those labels."""
        found = {}
        for pairs, value in re.findall(rf"^{metric}\{{(.*)\}} (\S+)$", self.do("metrics"), re.MULTILINE):
            named = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', pairs))
            key = tuple(named[label] for label in labels) if len(labels) > 1 else named[labels[0]]
            assert key not in found
            found[key] = float(value)
        return found

    def runs(self):
        self.do("sync", "flush")
        return self.series("tidemark_kernel_runs_total", "name")

    def runs_by_scope(self):
        self.do("sync", "flush")
        return self.series("tidemark_kernel_owner_runs_total", "scopes")

    def end(self, last=""):
        """What it wrote to standard error."""
        errors = self.process.communicate(last, timeout=30)[1]
        assert self.process.returncode == 0, errors
        return errors

    def tidemark(self, *words, status=0):
        command = [self.prefix / "bin/tidemark", *map(str, words)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=30, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    def report(self):
        return json.loads(self.tidemark("report", "--json", self.recording))["kernels"]

    def trace(self):
        return json.loads(self.tidemark("export", self.recording, "--format=perfetto", "-o", "-"))["traceEvents"]


@pytest.fixture
def start(prefix):
    programs = []
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket's path

        def start_one(backend="fake", launcher=(), **variables):
            programs.append(Program(prefix, Path(folder), backend, variables, launcher))
            return programs[-1]

        yield start_one
        for program in programs:
            program.process.kill()
            program.process.wait()


@on_both
def test_work_is_counted_by_name_and_by_what_launched_it(start, backend):
    program = start(backend, TIDEMARK_KERNELS="on")
    program.do("launch 2000", "push step", "upload 4096", "push forward", "launch 1000", "launch-in-thread 1000", "pop")
    program.do("clear 512", "push replay", "graph", "graph", "pop", "pop")
    assert program.runs() == {"delay": 9, "copy pageable to device": 1, "memset": 1}
    assert program.runs_by_scope() == {"": 1, "step": 2, "step/forward": 2, "step/replay": 6}
    assert program.series("tidemark_kernel_bytes_total", "kind") == {"copy": 4096, "memset": 512}
    assert program.series("tidemark_kernel_seconds_total", "device", "name")["cuda:0", "delay"] > 0.0045
    assert program.series("tidemark_kernel_max_seconds", "name")["delay"] > 0.0019

    program.do("push step", "add", "pop", "launch 1", "sync", "flush")
    owners = program.series("tidemark_kernel_owner_runs_total", "op", "scopes")
    assert owners["add", "step"] >= 1
    assert owners["", ""] == 2
    assert program.end() == ""


@on_both
def test_it_can_be_switched_from_code_and_from_outside(start, backend):
    program = start(backend)
    assert "tidemark_kernel" not in program.do("graph", "sync", "metrics")
    assert program.do("push early", "on") == "1"
    assert program.do("graph", "launch 100000", "off") == "0"
    assert program.runs_by_scope() == {"early": 4}

    program.do("pop", "push between", "launch 10", "graph", "upload 64", "clear 64", "sync")
    assert "is on in traced_program" in program.tidemark("kernels", "on", program.process.pid)
    program.do("graph", "pop", "push late", "launch 10", "pop", "sync")
    assert "is off in traced_program" in program.tidemark("kernels", "off", program.process.pid)
    program.do("launch 10")
    assert program.runs_by_scope() == {"early": 4, "between": 3, "late": 1}
    threads = [name.read_text() for name in Path(f"/proc/{program.process.pid}/task").glob("*/comm")]
    assert "tidemark-kernel\n" not in threads

    assert program.end() == ""
    assert sum(event.get("cat") in ("kernel", "copy", "memset") for event in program.trace()) == 8
    assert program.report()["tracing"] == "off"


def test_off_leaves_no_activity_and_no_callback_enabled(start):
    program = start(TIDEMARK_KERNELS="on")
    assert program.do("launch 10", "enabled") == "7"
    assert program.do("off", "enabled") == "0"


@pytest.mark.gpu
def test_switching_does_not_upset_a_thread_that_is_launching(start):
    program = start("gpu")
    program.do("graph", "keep-launching")
    for _ in range(10):
        program.do("on", "push round", "graph", "pop", "off", "sync", "graph")
    assert program.runs_by_scope()["round"] == 30
    assert program.end() == ""


def test_when_another_tool_holds_cupti_the_program_runs_on(start):
    program = start(TIDEMARK_KERNELS="on", FAKE_CUPTI_HOLDER="Nsight Systems")
    assert program.do("launch 10", "on") == "0"
    assert "cannot trace kernels" in program.tidemark("kernels", "on", program.process.pid, status=1)
    (message,) = program.end().splitlines()
    assert "holds it" in message
    assert "Kernels: unavailable" in program.tidemark("report", program.recording)


@on_both
def test_work_comes_unasked_and_at_a_careless_exit(start, backend):
    program = start(backend, TIDEMARK_KERNELS="on")
    program.do("launch 10", "sync")
    deadline = time.monotonic() + 20
    while not program.series("tidemark_kernel_runs_total", "name"):
        assert time.monotonic() < deadline
    assert program.end("launch 20000\nexit\n") == ""
    assert [(row["name"], row["runs"]) for row in program.report()["by_name"]] == [("delay", 2)]


@on_both
def test_the_export_has_work_on_the_hosts_clock_with_flows_from_its_scope(start, backend):
    program = start(backend, TIDEMARK_KERNELS="on")
    program.do('push a "step"', "launch 30000", "launch-beside 30000", "sync", "pop")
    program.end()
    events = program.trace()
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    (scope,) = (event for event in events if event.get("cat") == "scope")
    kernels = [event for event in events if event.get("cat") == "kernel"]
    assert len({tracks[kernel["tid"]] for kernel in kernels}) == 2
    for kernel in kernels:
        assert re.fullmatch(r"cuda:0 stream \d+", tracks[kernel["tid"]])
        assert kernel["args"]["scopes"] == 'a "step"'
        assert scope["ts"] < kernel["ts"] < kernel["ts"] + kernel["dur"] < scope["ts"] + scope["dur"] + 100
        (end,) = (event for event in events if event["ph"] == "f" and event["tid"] == kernel["tid"])
        (begin,) = (event for event in events if event["ph"] == "s" and event["id"] == end["id"])
        assert begin["tid"] == scope["tid"]
        assert scope["ts"] < begin["ts"] < end["ts"] == kernel["ts"]


@on_both
def test_work_that_outlasts_a_stop_is_counted_as_unfinished(start, backend):
    program = start(backend, TIDEMARK_KERNELS="on")
    program.do("launch 10", "launch 2500000", "off")
    assert program.series("tidemark_kernel_records_dropped_total", "reason") == {"no_room": 0, "unfinished": 1}
    assert program.series("tidemark_kernel_runs_total", "name") == {"delay": 1}
    assert program.end() == ""


@on_both
def test_a_forked_child_leaves_its_parents_tracing_alone(start, backend):
    program = start(backend, TIDEMARK_KERNELS="on")
    assert program.do("launch 10", "sync", "flush", "launch 10", "sync", "fork").split() == ["000", "0"]
    program.do("launch 10")
    assert program.runs() == {"delay": 3}
    assert program.end() == "tidemark: kernels are not traced: this process was forked from one that had traced them\n"


def test_an_option_lasts_as_long_as_its_profilers(start):
    program = start()
    assert program.do("profiler on", "profiler on", "end-profiler", "tracing") == "1"
    assert program.do("launch 10", "end-profiler", "tracing") == "0"
    assert program.series("tidemark_kernel_runs_total", "name") == {"delay": 1}


def test_the_variable_outlasts_profilers_but_undoes_no_switch(start):
    program = start(TIDEMARK_KERNELS="on")
    assert program.do("profiler on", "end-profiler", "tracing") == "1"
    assert program.do("profiler off", "plain-profiler", "tracing") == "0"


def test_python_has_the_option_and_the_switch(prefix):
    script = f"""if True:
        import ctypes, tidemark
        ctypes.CDLL({str(prefix / "libexec/tidemark/libfake_activity.so")!r})
        is_on = lambda: 'tidemark_kernel_tracing{{state="on"}} 1' in tidemark.metrics_text()
        with tidemark.Profiler(kernels=True):
            print(is_on())
        print(is_on(), tidemark.trace_kernels(True), is_on(), tidemark.trace_kernels(False))
    """
    variables = os.environ | {"PYTHONPATH": str(prefix / "share/tidemark/python")}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"True\nFalse True True False\n"


def test_a_bad_variable_is_named(start):
    program = start(TIDEMARK_KERNELS="sometimes")
    assert program.process.communicate()[1].startswith("TIDEMARK_KERNELS: ")
    assert not program.recording.exists()


def test_labels_are_bounded_and_lose_no_run(start):
    program = start(TIDEMARK_KERNELS="on")
    program.do("push a/b", "launch 1", "pop", "push a", "push b", "launch 1", "pop", "pop")
    for step in range(600):
        phase = ("train", "tune", "test")[step % 3]  # few enough of each to stay apart as scopes
        program.do(f"push {phase} {step}", "launch 1", "pop", *["flush"] * (step % 100 == 0))
    program.do("sync", "flush")
    owners = program.series("tidemark_kernel_owner_runs_total", "op", "scopes")
    assert owners["", "a/b"] == 2
    assert owners["(others)", ""] == 90
    assert len(owners) == 512
    assert sum(owners.values()) == 602
    assert program.end().count("reached the limit of 512 ops and scopes") == 1


def test_records_past_the_limit_are_counted_and_told_once(start):
    program = start(TIDEMARK_KERNELS="on")
    program.do("launch 60000000", *["graph"] * 400, "flush")  # all wait behind the first, each in a buffer of its own
    assert program.series("tidemark_kernel_records_dropped_total", "reason")["no_room"] == 1201 - 1024
    assert program.end().count("reached the limit of 1,024 buffers") == 1


def test_the_report_and_the_viewer_show_costs_and_losses(start, prefix):
    program = start(TIDEMARK_KERNELS="on")
    program.do("push step\x1b[2J", "launch 3000", "launch-beside 1000", "add", "pop", "drop 5", "sync")
    program.end()
    report = program.tidemark("report", program.recording)
    assert "Kernels, copies and memsets: 4.01 ms on the device in 3 runs" in report
    assert "With 5 records dropped, these figures fall short." in report
    assert re.search(r"4.01 ms +100(.0)?% +3 +1.34 ms +3.00 ms +cuda:0 +delay", report)
    assert re.search(r"10.0 µs +0.2% +1 +10.0 µs +cuda:0 +add +step\\x1b\[2J", report)
    assert program.report()["dropped_records"] == 5

    if not (prefix / "bin/tidemark-view").exists():
        return

    def screen(name, keys=""):
        return program.tidemark("view", program.recording, "--text", "--screen", name, "--keys", keys)

    assert "dropped  5 kernel records" in screen("overview")
    assert re.search(r"compute\s+stream 8", screen("timeline"))
    assert re.search(r"5 records dropped.*delay\s+kernel\s+cuda:0\s+3\s+4.01 ms", screen("calls", "c"), re.DOTALL)
    assert re.search(r"add\s+step\\x1b\[2J\s+cuda:0\s+1\s+10.0 µs", screen("calls", "cc"))


def test_the_command_refuses_what_it_cannot_switch(start):
    program = start()
    program.do("tracing")
    assert "is a recording" in program.tidemark("kernels", "on", program.process.pid, program.recording, status=2)
    assert "maybe" in program.tidemark("kernels", "maybe", program.process.pid, status=2)
    assert program.do("tracing") == "0"


@pytest.mark.parametrize("sent", [b"kernels maybe\nkernels on\n", b"x" * 10_000 + b"\nkernels on\n", b"kernels on"])
def test_anything_else_on_the_socket_is_passed_over(start, sent):
    program = start()
    program.do("tracing")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(program.recording.parent / f"{program.process.pid}.socket"))
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        assert json.loads(program.tidemark("report", "--json", program.process.pid))["kernels"] is None
        assert connection.recv(9) == b"\x89TIDEMARK"


def test_the_command_switches_every_process_of_a_run(start, prefix, tmp_path):
    os.mkfifo(tmp_path / "commands")
    twice = ["sh", "-c", '"$@" <"$0" & "$@"; wait', tmp_path / "commands"]
    program = start(launcher=[prefix / "bin/tidemark", "run", "--", *twice])
    with (tmp_path / "commands").open("w") as other:
        print("tracing", file=other, flush=True)
        assert program.process.stdout.readline() + program.process.stdout.readline() == "0\n.\n"
        assert program.do("tracing") == "0"
        assert program.tidemark("kernels", "on", program.process.pid).count("is on in") == 2
        assert program.do("tracing") == "1"
    program.end()


def test_a_run_that_allocates_nothing_is_summed_up_by_its_kernels(start, prefix):
    program = start(launcher=[prefix / "bin/tidemark", "run", "--kernels", "--"])
    program.do("launch 3000", "sync")
    assert re.search(r"Kernels +3.00 ms in 1 run, the most .* in delay", program.end())


@pytest.mark.gpu
def test_a_linked_program_under_the_launcher_is_traced_once(start, prefix):
    program = start("gpu", launcher=[prefix / "bin/tidemark", "run", "--kernels", "--"])
    program.do("push step", "launch 10", "pop")
    assert program.runs_by_scope() == {"step": 1}
    program.end()


@pytest.mark.gpu
def test_tracing_can_begin_late_in_a_plain_run(start, prefix):
    program = start("gpu", launcher=[prefix / "bin/tidemark", "run", "--"])
    assert "tidemark_kernel" not in program.do("graph", "sync", "push late", "metrics")
    assert "is on in" in program.tidemark("kernels", "on", program.process.pid)
    program.do("graph", "launch 10", "pop")
    assert program.runs_by_scope() == {"late": 4}
    program.end()


@pytest.mark.gpu
@pytest.mark.needs("torch")
def test_pytorchs_kernels_belong_to_its_nvtx_ranges_and_the_ledger_outlasts_them(prefix, tmp_path):
    script = """if True:
        import os, subprocess, sys, torch
        x = torch.ones(1 << 20, device="cuda")
        with torch.cuda.nvtx.range("step"):
            for _ in range(3000):
                x.add_(x)
            with torch.cuda.nvtx.range("loss"):
                x.relu()
        subprocess.run([sys.argv[1], "kernels", "off", str(os.getpid())], check=True)
        x.sum().item()
        torch.ones(1 << 30, dtype=torch.uint8, device="cuda")
    """
    tidemark, recording = prefix / "bin/tidemark", tmp_path / "run.tidemark"
    command = [tidemark, "run", "--kernels", "--record", recording, "--", sys.executable, "-c", script, tidemark]
    subprocess.run(command, check=True, timeout=60)
    report = json.loads(subprocess.check_output([tidemark, "report", "--json", recording]))
    assert report["peak_live_bytes"] > 1 << 30
    found = report["kernels"]
    assert {row["scopes"]: row["runs"] for row in found["by_owner"]} == {"": 1, "step": 3000, "step/loss": 1}
    assert found["by_name"][0]["name"].startswith("vectorized_elementwise_kernel<")
    assert (found["dropped_records"], found["unfinished"]) == (0, 0)
