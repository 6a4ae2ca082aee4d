"""Each process of a run gets a recording, a place in the scrape and a part in the summary."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from launching import PATIENCE, eventually, scrape, series_in, shell_fixture, state_of, together  # noqa: F401

MIB = 1 << 20
EIGHT_RANKS = together(*(f"RANK={rank} WORLD_SIZE=8" for rank in range(8)))

# With the ledger's stand-ins for the driver and for a library that allocates.
INJECTED = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1] + "/inject_guest.so")
ctypes.CDLL(sys.argv[1] + "/libfake_driver.so").cuInit(0)
for size in sys.argv[2:]:
    library.allocate(ctypes.c_uint64(int(size) << 30), ctypes.c_uint64(int(size) << 20))
"""


def peaks(shell):
    return {name: shell.report(name)["peak_live_bytes"] // MIB for name in shell.files() if name.endswith(".tidemark")}


def next_step(summary, tool):
    return re.search(rf"tidemark {tool} .*", summary)[0]


def requested(text):
    found = series_in(text, "tidemark_memory_bytes", kind="device", state="requested")
    return sorted((labels.get("rank", ""), labels["process"], value / MIB) for labels, value in found)


@pytest.mark.parametrize(
    ("variables", "name", "rank"),
    [
        ({}, "run.tidemark", None),
        ({"RANK": "0", "WORLD_SIZE": "1"}, "run.tidemark", 0),
        ({"RANK": "../first"}, "run.tidemark", None),
        ({"SLURM_PROCID": "0", "SLURM_JOB_ID": "9"}, "run.tidemark", None),
        ({"SLURM_PROCID": "0", "SLURM_JOB_ID": "9", "SLURM_STEP_ID": "0"}, "run.rank0.tidemark", 0),
        ({"OMPI_COMM_WORLD_RANK": "5", "SLURM_PROCID": "1"}, "run.rank5.tidemark", 5),
        ({"PMI_RANK": "6"}, "run.rank6.tidemark", 6),
        ({"RANK": "12", "SLURM_PROCID": "1"}, "run.rank12.tidemark", 12),
    ],
)
def test_the_rank_names_the_recording_and_is_in_it(shell, variables, name, rank):
    result = shell.launch("--record", "run.tidemark", "sh", "-c", "cd /; holding_program", variables=variables)
    assert shell.files() == [name]
    assert shell.report(name)["process"]["rank"] == rank
    assert f"tidemark report {name}\n" in result.stderr


def test_processes_overwrite_only_an_earlier_runs_recordings(shell):
    shell.launch("--record", "run.tidemark", "holding_program", "9")
    (shell.folder / "run.process2.tidemark").write_text("mine")
    in_turn = "holding_program 1; holding_program 2; RANK=0 holding_program 3; RANK=0 holding_program 4"
    result = shell.launch("--record", "run.tidemark", "sh", "-c", in_turn)
    assert "4 files, run*.tidemark, which also matches 1 not from this run" in result.stderr
    assert (shell.folder / "run.process2.tidemark").read_text() == "mine"
    (shell.folder / "run.process2.tidemark").unlink()
    assert peaks(shell) == {
        "run.tidemark": 1,
        "run.process3.tidemark": 2,
        "run.rank0.tidemark": 3,
        "run.rank0.process2.tidemark": 4,
    }


def test_a_process_that_cannot_see_its_launcher_is_recorded_in_a_new_file(shell):
    elsewhere = "TIDEMARK_RUN=/no/such/run TIDEMARK_SOCKET_FOLDER=/no/such/folder holding_program 2"
    result = shell.launch("--record", "run.tidemark", "sh", "-c", f"holding_program 1; {elsewhere}")
    assert result.returncode == 0
    assert peaks(shell) == {"run.tidemark": 1, "run.process2.tidemark": 2}


def test_a_name_may_have_the_process_id(shell):
    result = shell.launch("--record", "run-%p.tidemark", "holding_program", variables={"RANK": "1"})
    assert shell.files() == [f"run-{int(result.stdout)}.tidemark"]


def test_a_recording_that_is_being_written_is_refused(shell):
    shell.members(shell.start("tidemark", "run", "--record", "run.tidemark", "holding_program"), 1)
    result = shell.launch("--record", "run.tidemark", "true")
    assert result.returncode == 2
    assert "it is being written already" in result.stderr


def test_eight_ranks_appear_in_one_scrape(shell):
    launcher, address = shell.serve("--record", "run.tidemark", *EIGHT_RANKS)
    shell.members(launcher, 8)
    eventually(lambda: requested(scrape(address)) == [(str(rank), "1", rank + 1) for rank in range(8)])
    _, summary = launcher.communicate(timeout=PATIENCE)
    assert peaks(shell) == {f"run.rank{rank}.tidemark": rank + 1 for rank in range(8)}
    for rank in range(8):
        assert re.search(rf"^ +{rank} +\d+ +host:0 +{rank + 1}.00 MiB .* run.rank{rank}.tidemark$", summary, re.M)
    assert "8.00 MiB in rank 7 on host:0" in summary


def test_repeated_and_missing_ranks_make_a_valid_scrape(shell):
    launcher, address = shell.serve(*together("", "", "RANK=0", "RANK=0"))
    assert series_in(scrape(address), "tidemark_run_processes")
    shell.members(launcher, 4)
    eventually(lambda: sorted(size for _, _, size in requested(scrape(address))) == [1, 2, 3, 4])
    text = scrape(address)
    assert [(rank, place) for rank, place, _ in requested(text)] == [("", "1"), ("", "2"), ("0", "1"), ("0", "2")]
    names = [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]
    assert len(names) == len(set(names))
    assert [value for _, value in series_in(text, "tidemark_call_duration_seconds_count", call="allocate")] == [1] * 4

    if not shutil.which("promtool"):
        pytest.skip("promtool is not in PATH")
    check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True, check=False)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_a_stuck_or_dead_process_does_not_hold_up_a_scrape(shell):
    launcher, address = shell.serve(*together("RANK=0", "RANK=1"))
    victim, other = shell.members(launcher, 2)

    def answering():
        found = series_in(scrape(address), "tidemark_run_process_up")
        return {int(labels["pid"]): value for labels, value in found}

    eventually(lambda: answering() == {victim: 1, other: 1})
    os.kill(victim, signal.SIGSTOP)
    eventually(lambda: answering() == {victim: 0, other: 1})
    assert requested(scrape(address)) == [("0", "1", 1), ("1", "1", 2)]
    os.kill(victim, signal.SIGCONT)
    eventually(lambda: answering() == {victim: 1, other: 1})
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: answering() == {other: 1})
    assert "did not exit in good order" in launcher.communicate(timeout=PATIENCE)[1]
    assert shell.leftovers() == ["run.rank0.tidemark", "run.rank1.tidemark"]


def test_a_stopped_launcher_does_not_hold_up_a_process(shell):
    launcher = shell.start("tidemark", "run", "sh", "-c", "echo; read _; holding_program 3 </dev/null; echo ended")
    launcher.stdout.readline()
    launcher.send_signal(signal.SIGSTOP)
    eventually(lambda: state_of(launcher.pid) == "T")
    print(file=launcher.stdin, flush=True)
    launcher.stdout.readline()
    assert launcher.stdout.readline() == "ended\n"
    launcher.send_signal(signal.SIGCONT)
    assert "3.00 MiB on host:0" in launcher.communicate(timeout=PATIENCE)[1]


def test_a_run_with_no_options_leads_to_a_report(shell):
    result = shell.launch("holding_program", "6", "leak")
    assert "7.00 MiB on host:0, the machine's RAM, not a GPU" in result.stderr
    assert r'weights 6.00 MiB, lost "%s"\n\xff 1.00 MiB' in result.stderr
    assert re.search(r"leak +1.00 MiB never freed +holding_program.cpp:\d+", result.stderr)
    assert re.search("--record FILE .* --metrics", result.stderr)
    assert shell.files() == []
    assert "Peak: 7.00 MiB" in shell.run("sh", "-c", next_step(result.stderr, "report")).stdout


def test_the_report_that_is_offered_has_the_finding(shell):
    summary = shell.launch("sh", "-c", "RANK=0 holding_program 9; RANK=1 holding_program 2 oom").stderr
    assert "512 MiB refused" in shell.run("sh", "-c", next_step(summary, "report")).stdout


def test_only_the_latest_runs_temporary_recordings_stay(shell):
    mine = shell.sockets / "kept.mine"
    mine.mkdir()
    (mine / "notes.tidemark").touch()
    files = [next_step(shell.launch("holding_program").stderr, "report").split()[-1] for _ in range(6)]
    shell.launch("true")
    assert [Path(file).parent.exists() for file in files] == [False] * 2 + [True] * 4
    assert Path(files[-1]).parent.stat().st_mode & 0o077 == 0
    assert shell.leftovers() == ["notes.tidemark"] + ["run.tidemark"] * 4


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_ctrl_c_skips_the_summary_only_once_that_is_offered(shell, is_asked_for):
    launcher = shell.start("tidemark", "run", "holding_program")
    (process,) = shell.members(launcher, 1)
    (recording,) = shell.sockets.glob("launch.*/run.tidemark")
    recording.unlink()
    # A socket that says nothing stands in for a recording that is slow to read.
    with socket.create_server(str(recording), family=socket.AF_UNIX):
        launcher.stdin.close()
        eventually(lambda: not Path(f"/proc/{process}").exists())
        launcher.send_signal(signal.SIGINT)
        assert "Ctrl-C skips the summary" in launcher.stderr.readline()
        if is_asked_for:
            launcher.send_signal(signal.SIGINT)
            launcher.wait(PATIENCE)
    assert ("Peak" in launcher.stderr.read()) != is_asked_for
    assert launcher.wait(PATIENCE) == 0


def test_an_injected_program_is_summed_up_by_library(shell, prefix):
    stand_ins = prefix / "libexec/tidemark"
    if not (stand_ins / "inject_guest.so").exists():
        pytest.skip("built without CUDA")
    summary = shell.launch(sys.executable, "-Sc", INJECTED, str(stand_ins), "5", "7").stderr
    assert re.search(r"Peak +12.0 MiB on cuda:0.*\n +By library +inject_guest 12.0 MiB\n +Unattributed", summary)

    idle = shell.launch(sys.executable, "-Sc", INJECTED, str(stand_ins))
    assert idle.stderr == "tidemark: nothing was seen: the command allocated no GPU memory, or could not be watched\n"


@pytest.mark.parametrize(("ranks", "names"), [([0], ["run"]), ([0, 1], ["run.rank0", "run.rank1"])])
def test_a_helper_that_allocates_nothing_leaves_no_recording(shell, prefix, ranks, names):
    idle = f"PYTHONPATH={prefix}/share/tidemark/python {sys.executable} -c 'import tidemark; tidemark.Profiler()'"
    workers = "; ".join(f"RANK={rank} WORLD_SIZE=2 holding_program 3" for rank in ranks)
    shell.run("tidemark", "run", "--record", "run.tidemark", "--", "sh", "-c", f"{idle}; {workers}")
    assert shell.files() == [f"{name}.tidemark" for name in names]
    assert "Peak: 3.00 MiB" in shell.run("tidemark", "report", f"{names[0]}.tidemark").stdout


def test_a_finding_that_ranks_share_is_said_once(shell):
    result = shell.launch("sh", "-c", "for rank in 0 1 2; do RANK=$rank holding_program $((3 - rank)) oom; done")
    (finding,) = [line for line in result.stderr.splitlines() if "OOM" in line]
    assert re.search("512 MiB refused .* logits +rank 0 and 2 more", finding)


def test_the_findings_of_all_ranks_are_ranked_together(shell):
    result = shell.launch("sh", "-c", "RANK=0 holding_program 1 leak; RANK=1 holding_program 1 oom")
    assert re.search(
        r"OOM +512 MiB refused .* rank 1\n(      .*\n)* +leak +1.00 MiB never freed .* rank 0\n", result.stderr
    )


def test_the_summary_names_the_rank_that_stands_out_and_the_report_that_says_so(shell):
    result = shell.launch("sh", "-c", "for rank in 0 1 2; do RANK=$rank holding_program $((rank == 1 ? 12 : 4)); done")
    verdict = re.search(r"Ranks +(rank 1 stands out: .* 8.00 MiB more at holding_program.cpp:\d+)\n", result.stderr)[1]
    assert verdict in shell.run("sh", "-c", re.search(r"tidemark report .*\*.*", result.stderr)[0]).stdout


def test_what_to_type_next_can_be_pasted(shell):
    result = shell.launch("--record", "it's a run.tidemark", "holding_program", "2")
    pasted = shell.run("sh", "-c", result.stderr.splitlines()[-1])
    assert "Peak: 2.00 MiB" in pasted.stdout


def test_many_processes_leave_eight_recordings_and_a_short_summary(shell):
    many = "holding_program 1 oom; for size in $(seq 2 70); do holding_program $size leak; done"
    launcher = shell.start("tidemark", "run", "sh", "-c", f"({many}) >/dev/null </dev/null; echo; cat")
    launcher.stdout.readline()
    eventually(lambda: len(list(shell.sockets.glob("launch.*/*.tidemark"))) == 8)
    _, summary = launcher.communicate(timeout=PATIENCE)
    assert "70 processes" in summary
    assert "71.0 MiB in process" in summary
    assert "512 MiB refused" in summary
    leaks = re.search(r"\n  leak (.|\n)*?\n\n", summary)[0]
    assert leaks.count("never freed") + sum(map(int, re.findall(r"and (\d+) more", leaks))) == 69
    assert len(summary.splitlines()) < 32
    kept = shell.run("sh", "-c", next_step(summary, "view").replace("tidemark view", "ls")).stdout.split()
    assert sorted(shell.report(file)["peak_live_bytes"] // MIB for file in kept) == list(range(64, 72))
    assert len(shell.leftovers()) == 8


def test_a_recording_keeps_to_its_limit_and_the_peak_stays_right(shell):
    result = shell.launch("--record", "run.tidemark", "--record-limit", "1MiB", "holding_program", "100", "churn")
    assert (shell.folder / "run.tidemark").stat().st_size <= MIB
    assert shell.report("run.tidemark")["allocations"] == 400_001
    assert "100 MiB on host:0" in result.stderr


def test_a_process_that_outlives_the_command_runs_on(shell):
    launcher = shell.start("tidemark", "run", "bash", "-c", "{ holding_program 5 <&0; echo $?; } <&0 & exec sleep 600")
    (survivor,) = shell.members(launcher, 1)
    launcher.terminate()
    assert launcher.wait(PATIENCE) == -signal.SIGTERM
    assert state_of(survivor) is not None
    out, summary = launcher.communicate(timeout=PATIENCE)
    assert out == "0\n"
    assert f"process {survivor}: still running" in summary
