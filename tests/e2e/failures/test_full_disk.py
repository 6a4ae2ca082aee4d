"""The commands on a disk that is full, for which /dev/full and a limit on files' sizes stand in."""

import resource
import signal
import subprocess

import pytest


@pytest.fixture(scope="module")
def tidemark(prefix):
    def run(*arguments, file_limit=None, stdout=subprocess.DEVNULL):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

        command = [prefix / "bin/tidemark", *arguments]
        before = limit_files if file_limit else None
        result = subprocess.run(
            command, stdout=stdout, stderr=subprocess.PIPE, text=True, preexec_fn=before, timeout=60
        )
        return result.returncode, result.stderr

    return run


@pytest.fixture(scope="module")
def replay(prefix):
    return ["replay", prefix / "share/tidemark/traces/resnet50_train.csv.zst", "--device", "host"]


@pytest.fixture(scope="module")
def recording(tidemark, replay, tmp_path_factory):
    path = tmp_path_factory.mktemp("full_disk") / "run.tidemark"
    assert tidemark(*replay, "--record", path) == (0, "")
    return path


@pytest.fixture
def full(tmp_path):
    """A link, so that a command which removes what it could not write does the machine no harm."""
    path = tmp_path / "full"
    path.symlink_to("/dev/full")
    yield path
    assert path.is_symlink()


def test_a_program_goes_on_without_its_recording(tidemark, replay, full):
    assert tidemark(*replay, "--record", full) == (
        0,
        f'tidemark: the recording "{full}" ends here: No space left on device\n',
    )


@pytest.mark.parametrize("kind", ["csv", "perfetto"])
def test_an_export_fails_in_one_line(tidemark, recording, full, kind):
    message = f'tidemark export: cannot write to "{full}": No space left on device\n'
    assert tidemark("export", recording, "--format", kind, "-o", full) == (1, message)


def test_an_export_leaves_no_part_of_a_trace(tidemark, recording, tmp_path):
    output = tmp_path / "trace.csv"
    message = f'tidemark export: cannot write to "{output}": File too large\n'
    assert tidemark("export", recording, "-o", output, file_limit=20_000) == (1, message)
    assert not output.exists()


@pytest.mark.parametrize("words", [["report"], ["report", "--json"], ["export", "--format", "csv", "-o", "-"]])
def test_lost_standard_output_fails_in_one_line(tidemark, recording, full, words):
    with full.open("w") as stdout:
        result = tidemark(*words, recording, stdout=stdout)
    assert result == (1, f"tidemark {words[0]}: cannot write to standard output: No space left on device\n")


def test_the_viewers_picture_and_text_fail_in_one_line(tidemark, prefix, recording, full):
    if not (prefix / "bin/tidemark-view").exists():
        pytest.skip("this build has no viewer")
    message = f'tidemark view: cannot write "{full}": No space left on device\n'
    assert tidemark("view", recording, "--size", "640x400", "--screenshot", full) == (1, message)
    with full.open("w") as stdout:
        result = tidemark("view", recording, "--text", stdout=stdout)
    assert result == (1, "tidemark view: cannot write to standard output: No space left on device\n")


def test_the_viewer_leaves_no_part_of_a_picture(tidemark, prefix, recording, tmp_path):
    if not (prefix / "bin/tidemark-view").exists():
        pytest.skip("this build has no viewer")
    picture = tmp_path / "heap.png"
    result = tidemark("view", recording, "--size", "640x400", "--screenshot", picture, file_limit=2_000)
    assert result == (1, f'tidemark view: cannot write "{picture}": File too large\n')
    assert not picture.exists()


def test_a_host_device_explains_that_it_is_a_file(tidemark, replay):
    status, message = tidemark(*replay, file_limit=1 << 20)
    assert status == 1
    assert "ulimit -f allows 1.00 MiB" in message
