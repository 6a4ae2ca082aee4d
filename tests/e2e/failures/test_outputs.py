"""No output replaces a recording or the command's input, and one that fails leaves the earlier output whole."""

import os
import resource
import signal
import subprocess

import pytest

TRACE = "Action,Pointer,Size,Stream\n" + "".join(f"allocate,{block:x},512,0\n" for block in range(1, 200))
REPLAY = ["replay", "trace.csv", "--device", "host"]
SCREENSHOT = ["view", "run.tidemark", "--size", "640x400", "--screenshot"]


@pytest.fixture
def tidemark(prefix, tmp_path):
    """Runs the command in a folder that holds trace.csv and its recording, run.tidemark."""

    def run(*words, variables=None, **options):
        if words[0] == "view" and not (prefix / "bin/tidemark-view").exists():
            pytest.skip("this build has no viewer")
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 60} | options
        environment = os.environ | (variables or {})
        return subprocess.run([prefix / "bin/tidemark", *words], cwd=tmp_path, env=environment, check=False, **options)

    (tmp_path / "trace.csv").write_text(TRACE)
    assert run(*REPLAY, "--record", "run.tidemark").returncode == 0
    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def spellings(folder, name):
    (folder / "soft").symlink_to(name)
    (folder / "hard").hardlink_to(folder / name)
    (folder / "here").symlink_to(".")
    return [name, "soft", "hard", f"here/{name}", str(folder / name)]


def replay_writing_to(tidemark, option, path):
    return tidemark(*REPLAY, option, path) if option.startswith("--") else tidemark(*REPLAY, variables={option: path})


@pytest.mark.parametrize(
    ("option", "victim"),
    [
        ("--metrics-file", "run.tidemark"),
        ("TIDEMARK_CALL_LOG", "run.tidemark"),
        *((option, "trace.csv") for option in ["--metrics-file", "--record", "TIDEMARK_RECORD", "TIDEMARK_CALL_LOG"]),
    ],
)
def test_a_replay_harms_neither_a_recording_nor_its_trace(tidemark, tmp_path, option, victim):
    paths = spellings(tmp_path, victim)
    before = contents(tmp_path)
    assert [replay_writing_to(tidemark, option, path).returncode for path in paths] == [2] * len(paths)
    assert contents(tmp_path) == before


def test_a_screenshot_does_not_replace_a_recording(tidemark, tmp_path):
    paths = spellings(tmp_path, "run.tidemark")
    before = contents(tmp_path)
    assert [tidemark(*SCREENSHOT, path).returncode for path in paths] == [2] * len(paths)
    assert contents(tmp_path) == before


def test_two_outputs_cannot_share_a_file_that_is_still_to_be_made(tidemark, tmp_path):
    (tmp_path / "link").symlink_to("new")
    result = tidemark(*REPLAY, "--metrics-file", "link", variables={"TIDEMARK_RECORD": "./new"})
    assert (result.returncode, "it is the recording" in result.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("trace", ["absent.csv", "run.tidemark"])
def test_a_bad_trace_does_not_cost_the_variables_recording(tidemark, tmp_path, trace):
    before = contents(tmp_path)
    assert tidemark("replay", trace, "--device", "host", variables={"TIDEMARK_RECORD": "run.tidemark"}).returncode == 2
    assert contents(tmp_path) == before


def test_standard_output_is_not_appended_to_a_recording(tidemark, tmp_path):
    before = contents(tmp_path)
    with (tmp_path / "run.tidemark").open("a") as stdout:
        assert tidemark("report", "run.tidemark", "--json", stdout=stdout).returncode == 2
    assert contents(tmp_path) == before


def test_an_output_can_share_the_file_of_standard_output(tidemark, tmp_path):
    with (tmp_path / "out").open("w") as stdout:
        assert tidemark(*REPLAY, "--metrics-file", "/dev/stdout", stdout=stdout).returncode == 0
    text = (tmp_path / "out").read_text()
    assert text.startswith("# HELP")
    assert "199 events" in text


@pytest.mark.parametrize("words", [["export", "run.tidemark", "--format", "csv", "-o"], SCREENSHOT])
@pytest.mark.parametrize(("action", "status"), [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_a_failed_or_killed_command_leaves_the_earlier_output(tidemark, tmp_path, words, action, status):
    def limit_files():
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    (tmp_path / "out").write_text("earlier")
    assert tidemark(*words, "out", preexec_fn=limit_files).returncode == status
    assert (tmp_path / "out").read_text() == "earlier"


def test_an_output_is_replaced_through_a_link_and_keeps_its_permissions(tidemark, tmp_path):
    (tmp_path / "out").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to("out")
    assert tidemark("export", "run.tidemark", "-o", "link.csv").returncode == 0
    assert (tmp_path / "out").read_text().count(",allocate,") == 199
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    assert sorted(contents(tmp_path)) == ["link.csv", "out", "run.tidemark", "trace.csv"]
