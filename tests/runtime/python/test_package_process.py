"""The profiler, and the package as a guest in a process: its import, forks and the exit."""

import http.client
import json
import os
import subprocess
from pathlib import Path

import pytest
import tidemark
from package_support import MIB, PREFIX, command, new_runtime, python, report, script


def test_importing_opens_and_starts_nothing(tmp_path):
    source = """
        import os, sys
        def state():
            return os.listdir("/proc/self/task"), os.listdir("/proc/self/fd")
        before = state()
        import tidemark
        with tidemark.scope("step"):
            tidemark.reset_peaks()
        assert state() == before and "libcuda" not in open("/proc/self/maps").read()
        print(tidemark.trim(), tidemark.runtimes(), {"torch", "cupy", "numpy"} & set(sys.modules))
    """
    assert script(source, TIDEMARK_METRICS="0", TIDEMARK_RECORD=str(tmp_path / "run")) == "0 [] set()\n"
    assert list(tmp_path.iterdir()) == []


def test_a_mistaken_argument_makes_no_runtime():
    source = """
        import pytest, tidemark
        for mistake in lambda: tidemark.stats(kind="gpu"), lambda: tidemark.advise("weights", "warm"):
            pytest.raises(tidemark.InvalidInputError, mistake)
        print(tidemark.runtimes())
    """
    assert script(source) == "[]\n"


def test_the_version_is_the_commands():
    assert (
        command("--version").decode() == python("-m", "tidemark", "--version") == f"tidemark {tidemark.__version__}\n"
    )


def test_the_device_may_be_left_out_until_there_are_several():
    source = """
        import tidemark
        tidemark.runtime("host:3")
        print(tidemark.stats().device)
        for each in tidemark.runtime("host:3"), tidemark.runtime():
            each.allocate(2 << 20, each.make_stream())
        print(tidemark.trim() >> 20)
        try:
            tidemark.stats()
        except ValueError as error:
            print(error)
    """
    assert script(source).splitlines() == ["host:3", "4", "device: name one of host:3, host:0"]


def test_a_forked_child_leaves_its_parent_alone(tmp_path):
    source = f"""
        import os, sys, warnings, tidemark
        warnings.simplefilter("ignore", DeprecationWarning)  # for forking with threads
        profiler = tidemark.Profiler(record={str(tmp_path / "run")!r}, metrics=0)
        runtime = tidemark.runtime()
        stream = runtime.make_stream()
        block = runtime.allocate(6, stream, "parent's")
        block.write(b"parent")
        with tidemark.scope("step"):
            if os.fork() == 0:
                try:
                    runtime.allocate(1, stream)
                except tidemark.SystemCallError as error:
                    print("forked" in str(error))
                del block, stream
                own = tidemark.runtime()
                print(own is runtime, own.allocate(5, own.make_stream(), "child's").size)
                sys.exit()
        print(os.wait()[1], block.read())
    """
    assert script(source).splitlines() == ["True", "False 5", "0 b'parent'"]
    recorded = report(tmp_path / "run")
    assert (recorded["allocations"], recorded["truncated"]) == (1, False)


@pytest.mark.parametrize("start", ["tidemark.Profiler(record=path)", "os.environ['TIDEMARK_RECORD'] = path"])
def test_the_exit_is_clean_and_finishes_the_recording(tmp_path, start):
    source = f"""
        import atexit, os, threading, tidemark
        atexit.register(lambda: print(kept.read()))
        path = {str(tmp_path / "run")!r}
        {start}
        runtime = tidemark.runtime()
        kept = runtime.allocate(4, runtime.make_stream(), "kept")
        kept.write(b"kept")
        started = threading.Event()
        def churn():
            stream = runtime.make_stream()
            while True:
                with tidemark.scope("churn"):
                    runtime.allocate(100, stream)
                started.set()
        threading.Thread(target=churn, daemon=True).start()
        started.wait()
    """
    assert script(source) == "b'kept'\n"
    recorded = report(tmp_path / "run")
    assert not recorded["truncated"]
    assert "kept" in [owner["label"] for owner in recorded["held"]]


def test_every_python_owns_and_frees_blocks(every_python):
    source = """if True:
        import tidemark
        runtime = tidemark.runtime("host:0")
        stream = runtime.make_stream()
        with tidemark.scope("step"):
            blocks = [runtime.allocate(size, stream) for size in (100, 2000, 30000)]
        blocks.pop(0).free()
        del blocks[0]
        print(blocks[0].size, runtime.stats().requested)
    """
    variables = os.environ | {"PYTHONPATH": str(PREFIX / "share/tidemark/python")}
    assert subprocess.check_output([every_python, "-B", "-c", source], env=variables) == b"30000 30000\n"


def test_metrics_are_served_until_the_profiler_is_closed():
    runtime = new_runtime()
    block = runtime.allocate(123457, runtime.make_stream())
    with tidemark.Profiler(metrics=0) as profiler:
        connection = http.client.HTTPConnection(profiler.metrics_address, timeout=30)
        connection.request("GET", "/metrics")
        assert f"}} {block.size}\n" in connection.getresponse().read().decode()
        connection.close()
    profiler.close()
    assert profiler.metrics_address is None


def test_a_viewer_may_attach_until_the_profiler_is_closed(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TIDEMARK_SOCKET_FOLDER", str(tmp_path_factory.mktemp("s")))
    with tidemark.Profiler(attach=True) as profiler:
        socket = Path(profiler.socket_path)
        assert socket.is_socket()
    assert not socket.exists()


def test_a_path_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"r\xffn")
    with tidemark.Profiler(record=path, record_limit="8MiB", call_log=tmp_path / "log", call_stacks=True):
        new_runtime()
    assert not report(path)["truncated"]
    assert "stack" in json.loads((tmp_path / "log").read_text().splitlines()[-1])


def test_a_file_that_is_no_recording_is_kept(tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("precious")
    with pytest.raises(tidemark.InvalidInputError, match="notes"):
        tidemark.Profiler(record=notes)
    assert notes.read_text() == "precious"


def test_the_example_finds_its_leak(tmp_path):
    printed = python(PREFIX / "libexec/tidemark/examples/find_a_leak.py", tmp_path / "run")
    assert printed == "host:0: 20 MiB are live, after a peak of 52 MiB\n"
    (leak,) = report(tmp_path / "run")["leaks"]
    assert (leak["label"], leak["scopes"], leak["bytes"]) == ("loss", "step/forward", 20 * MIB)


def test_what_is_merely_live_at_exit_is_no_leak_and_has_its_line(tmp_path):
    source = """
        import time, tidemark
        stream = tidemark.runtime().make_stream()
        def layers():
            return [stream.runtime.allocate(4096, stream) for _ in range(20)]
        weights = layers()
        for step in range(5):
            time.sleep(0.02)
            with tidemark.scope("backward"):
                gradients = layers()
        try:
            stream.runtime.allocate(1 << 60, stream)
        except MemoryError:
            pass
    """
    script(source, TIDEMARK_RECORD=str(tmp_path / "run"))
    command("check", tmp_path / "run", "--no-leaks")
    text = " ".join(command("report", tmp_path / "run").decode().split())
    assert "Leaks: none Held at exit: 160 KiB" in text
    assert "<string>:5" in text
    assert "<string>:12 asked for" in text
    assert "unknown line" not in text
