"""An earlier run's recording neither passes for this run's, nor is lost to a run that recorded nothing."""

import socket

import pytest
from launching import shell_fixture, together  # noqa: F401

MIB = 1 << 20
RECORD = ("--record", "run.tidemark")


def ranks(count):
    return together(*(f"RANK={rank} WORLD_SIZE={count}" for rank in range(count)))


def check(shell):
    return shell.run("tidemark", "check", "run.tidemark", "--max-peak", "1GiB").returncode


@pytest.mark.parametrize("command", [["true"], ["no-such-command"], ["sh", "-c", "kill -KILL $PPID"]])
def test_a_run_that_records_nothing_sets_it_aside(shell, command):
    shell.launch(*RECORD, "holding_program", "9")
    assert check(shell) == 0
    shell.launch(*RECORD, *command)
    assert check(shell) == 2
    assert shell.report("run.tidemark.old")["peak_live_bytes"] == 9 * MIB


def test_so_does_a_run_that_finds_its_port_taken(shell):
    shell.launch(*RECORD, "holding_program")
    with socket.create_server(("127.0.0.1", 0)) as holder:
        result = shell.launch(*RECORD, "--metrics", str(holder.getsockname()[1]), "holding_program")
    assert "an earlier run's run.tidemark is kept as run.tidemark.old" in result.stderr
    assert shell.files() == ["run.tidemark.old"]


def test_a_recording_of_no_allocation_does_not_supersede_it(shell):
    shell.launch(*RECORD, "holding_program", "9")
    for _ in range(2):
        shell.launch(*RECORD, "tidemark", "replay", "absent.csv", "--device", "host")
    assert check(shell) == 1
    assert shell.files() == ["run.tidemark", "run.tidemark.old", "run.tidemark.old2"]
    assert shell.report("run.tidemark.old")["peak_live_bytes"] == 9 * MIB


def test_the_ranks_that_a_smaller_run_lacks_are_set_aside(shell):
    shell.launch("--record", "run.best.tidemark", "holding_program")
    shell.launch(*RECORD, *ranks(3))
    shell.launch(*RECORD, *ranks(2))
    assert shell.files() == ["run.best.tidemark", "run.rank0.tidemark", "run.rank1.tidemark", "run.rank2.tidemark.old"]


def test_a_launcher_for_each_rank_leaves_the_other_ranks_alone(shell):
    shell.launch(*RECORD, *ranks(3))
    for rank in "01":
        shell.launch(*RECORD, "holding_program", variables={"RANK": rank, "WORLD_SIZE": "2"})
    assert shell.files() == ["run.rank0.tidemark", "run.rank1.tidemark", "run.rank2.tidemark.old"]


def test_a_link_still_leads_to_the_new_recording(shell):
    (shell.folder / "run.tidemark").symlink_to("elsewhere")
    for size in "12":
        shell.launch(*RECORD, "holding_program", size)
    assert shell.files() == ["elsewhere", "run.tidemark"]
    assert shell.report("elsewhere")["peak_live_bytes"] == 2 * MIB
