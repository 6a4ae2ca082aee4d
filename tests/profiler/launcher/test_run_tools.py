"""`tidemark view`, `top` and `report` find a run, and switch between its processes."""

import os
import pty
import re
import signal
from pathlib import Path

import pytest
from launching import PATIENCE, eventually, shell_fixture, state_of, together  # noqa: F401

THREE_RANKS = together("RANK=2", "RANK=10", "RANK=0")


@pytest.fixture
def view(shell, prefix):
    """The top line of the viewer, and the rest."""
    if not (prefix / "bin/tidemark-view").exists():
        pytest.skip("built without the viewer")

    def text_of(*words):
        result = shell.run("tidemark", "view", "--text", *words)
        assert result.returncode == 0, result.stderr
        return result.stdout.split("\n", 1)

    return text_of


@pytest.fixture
def job(shell):
    """The launcher, and its processes' ids by rank."""
    launcher = shell.start("tidemark", "run", "--record", "run.tidemark", *THREE_RANKS)
    ids = shell.members(launcher, 3)
    return launcher, {shell.report(str(process))["process"]["rank"]: process for process in ids}


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def test_top_finds_a_run_by_any_of_its_processes(shell, job):
    launcher, ids = job
    for target, rank in (([], 0), ([launcher.pid], 0), ([parent_of(ids[0])], 0), ([ids[10]], 10)):
        frame = shell.run("tidemark", "top", "--once", *map(str, target)).stdout
        assert f"(rank {rank}, process {ids[rank]} on" in frame
        rows = re.findall(r"^ +(>?) +(\d+) +\d+ +host:0 device +(\d)", frame, re.MULTILINE)
        assert rows == [(">" * (rank == 0), "0", "3"), ("", "2", "1"), (">" * (rank == 10), "10", "2")]


def test_a_terminal_is_told_how_to_watch(shell):
    screen, terminal = pty.openpty()
    launcher = shell.start("tidemark", "run", "holding_program", stderr=terminal)
    (process,) = shell.members(launcher, 1)
    command = re.search("`(tidemark top .*)`", os.read(screen, 4096).decode())[1]
    assert f"process {process}" in shell.run(*command.split(), "--once").stdout
    os.close(terminal)
    os.close(screen)


def test_the_viewer_opens_what_a_run_with_no_options_offers(shell, view):
    summary = shell.launch(*THREE_RANKS).stderr
    files = shell.run("sh", "-c", "ls " + re.search("tidemark view (.*)", summary)[1]).stdout.split()
    assert re.search("rank 10 .*run.rank10.tidemark", view(*files, "--keys", "N")[0])


def test_top_switches_by_key_and_leaves_with_the_run(shell, job):
    launcher, ids = job
    keyboard, terminal = pty.openpty()
    top = shell.start("tidemark", "top", stdin=terminal, stdout=terminal, variables={"TERM": "xterm"})
    os.close(terminal)

    def read_until(text):
        seen = b""
        while text.encode() not in seen:
            seen += os.read(keyboard, 4096)

    read_until("(rank 0,")
    for key, rank in ((b"n", 2), (b"\t", 10), (b"n", 0), (b"N", 10)):
        os.write(keyboard, key)
        read_until(f"(rank {rank}, process {ids[rank]}")
    launcher.communicate(timeout=PATIENCE)
    read_until("The program has ended.")
    assert top.wait(PATIENCE) == 0
    os.close(keyboard)


def test_top_waits_for_a_run_and_follows_its_processes_in_turn(shell):
    in_turn = "echo; read _; RANK=1 holding_program; RANK=2 holding_program"
    launcher = shell.start("tidemark", "run", "sh", "-c", in_turn)
    launcher.stdout.readline()
    top = shell.start("tidemark", "top", str(launcher.pid), "--interval", "0.05")
    assert "waiting for a process of the run" in top.stderr.readline()
    print(file=launcher.stdin, flush=True)
    assert any("(rank 1," in line for line in top.stdout)
    os.kill(int(launcher.stdout.readline()), signal.SIGKILL)
    assert any("(rank 2," in line for line in top.stdout)
    assert any(re.search(r" 1 .* killed$", line) for line in top.stdout)


def test_a_stopped_process_does_not_keep_top_from_the_rest(shell, job):
    _, ids = job
    os.kill(ids[0], signal.SIGSTOP)
    eventually(lambda: state_of(ids[0]) == "T")
    assert "(rank 2," in shell.run("tidemark", "top", "--once").stdout


def test_report_takes_a_launcher_with_one_process_and_lists_several(shell, job):
    launcher, ids = job
    refusal = shell.run("tidemark", "report", str(launcher.pid))
    assert refusal.returncode == 2
    assert f"{ids[10]}, rank 10" in refusal.stderr

    lone = shell.start("tidemark", "run", "holding_program")
    assert shell.members(lone, 1) == [shell.report(str(lone.pid))["process"]["id"]]
    assert "several programs are running" in shell.run("tidemark", "top", "--once").stderr


def test_the_viewer_switches_between_live_ranks(view, job):
    launcher, ids = job
    for words, rank in (([], 0), ([str(launcher.pid), "--keys", "n"], 2), ([str(ids[2]), "--keys", "NN"], 10)):
        assert re.search(rf"rank {rank} .*Live.*process {ids[rank]}", view(*words)[0])


def test_the_viewer_switches_between_recordings_and_keeps_its_screen(shell, view, job):
    job[0].communicate(timeout=PATIENCE)
    for keys, rank, size in (("4", 0, 3), ("4n", 2, 1), ("4nn", 10, 2), ("4nN", 0, 3)):
        top, rest = view(*shell.files(), "--keys", keys)
        assert re.search(rf"rank {rank} .*run.rank{rank}.tidemark", top)
        assert re.search(rf"{size}.00 MiB.*weights.*compute|weights.*{size}.00 MiB.*compute", rest)

    (shell.folder / "notes").write_text("These are not a recording.")
    refusal = shell.run("tidemark", "view", "--text", *reversed(shell.files()))
    assert refusal.returncode == 2
    assert 'cannot open "notes"' in refusal.stderr
