"""Recorded stacks are the ones that Python itself sees, in every supported version."""

import os
import subprocess
import sys

from interpreters import find_interpreter
from stack_support import HERE, PREFIX, report_of, run, run_source, write


def test_every_kind_of_frame(every_python, tmp_path):
    result = run(every_python, tmp_path, HERE / "kinds_of_frame.py")
    assert len(result.true_stacks()) == 30
    assert result.recorded_stacks() == result.true_stacks()


def test_code_at_a_reused_address_has_its_own_lines(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        import gc
        from probe import probe, record
        record()
        addresses = set()
        for i in range(60):
            code = compile("\\n" * i + f"probe('{i}')", f"/made_{i}.py", "exec")
            addresses.add(id(code))
            exec(code)
            del code
            gc.collect(0)
        print(len(addresses))
    """,
    )
    assert int(result.printed) < 60, "no address was reused, so this shows nothing"
    assert result.recorded_stacks() == result.true_stacks()


def test_deep_recursion_keeps_the_innermost_frames_and_the_users(every_python, tmp_path):
    write(
        tmp_path / "site-packages/library.py",
        """
        from probe import probe
        def descend(depth):
            return descend(depth - 1) if depth else probe("deep")
    """,
    )
    result = run_source(
        every_python,
        tmp_path,
        """
        import sys, library, probe
        probe.record()
        sys.setrecursionlimit(5000)
        def start():
            library.descend(3000)
        start()
    """,
    )
    (*inner, outermost), truth = result.recorded_stacks()["deep"], result.true_stacks()["deep"]
    assert 200 < len(inner) < 256
    assert inner == truth[: len(inner)]
    assert outermost == truth[-2]
    assert result.sites() == {"deep": ("program.py", 5)}


def test_threads_without_frames_and_at_their_end(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        import ctypes, threading
        from probe import probe, record
        from tidemark._library import library
        record()

        # A thread that Python has never seen leaves a scope open, which is reported as that thread ends.
        libc, native = ctypes.CDLL(None), ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(native), None, library.tidemark_scope_push, b"native")
        libc.pthread_join(native, None)

        class Local:
            def __del__(self):
                probe("thread state is cleared")

        local = threading.local()
        def work():
            local.value = Local()
            library.tidemark_scope_push(b"outlives its thread state")
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    """,
    )
    assert list(result.true_stacks()) == ["thread state is cleared"]
    assert result.recorded_stacks() == result.true_stacks()


def test_allocating_while_the_interpreter_is_finalised(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        import ctypes, os, threading
        from probe import runtime, stream
        from tidemark import _extension

        class Late:
            call = _extension.allocate, runtime.handle, stream.handle, (b"", 512, 0), None, 512
            def __del__(self, write=os.write):
                self.call[0](*self.call[1:])
                write(1, b"allocated")
        ctypes.late = Late()

        def churn(running):
            while True:
                runtime.allocate(512, stream).free()
                running.set()
        for _ in range(3):
            running = threading.Event()
            threading.Thread(target=churn, args=(running,), daemon=True).start()
            running.wait()
    """,
    )
    assert result.printed == "allocated"


def test_a_forked_child_has_stacks(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        import os, probe, tidemark
        probe.probe("parent")
        if os.fork() == 0:
            probe.runtime = tidemark.runtime("host:1")
            probe.stream = probe.runtime.make_stream()
            probe.record()
            probe.probe("child")
        else:
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """,
    )
    assert result.recorded_stacks() == {"child": result.true_stacks()["child"]}


def test_a_recording_that_starts_late_has_the_stacks_of_earlier_blocks(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        from probe import probe, record
        def load():
            probe("early")
        load()
        record()
    """,
    )
    assert result.recorded_stacks() == result.true_stacks()
    assert result.sites() == {"early": ("program.py", 3)}


def test_the_receiver_is_that_of_the_innermost_call(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        import ctypes, probe
        from tidemark._library import library

        class Position(ctypes.Structure):
            _fields_ = ("frames", ctypes.c_uint32), ("receiver", ctypes.c_void_p)

        position = library._ZN8tidemark6python16current_positionEv
        position.restype = Position
        note_receivers_of = library._ZN8tidemark6python17note_receivers_ofEPKv

        class Module:
            def plain(self, then):
                return then()
            def captured(self, then, other=None):
                return (lambda: (other, self) and then())()

        outer, inner = Module(), Module()
        for method in Module.plain, Module.captured:
            note_receivers_of(ctypes.py_object(method.__code__))
            print(method(outer, position).receiver == id(outer))
            print(method(outer, lambda: method(inner, position)).receiver == id(inner))
            print(position().receiver is None)
    """,
    )
    assert result.printed.split() == ["True"] * 6


def test_file_names_that_are_not_text(every_python, tmp_path):
    write(tmp_path / os.fsdecode(b"caf\xe9.py"), "probe('bytes')")
    result = run_source(
        every_python,
        tmp_path,
        """
        import runpy
        from probe import probe, record
        record()
        runpy.run_path("caf\\udce9.py", {"probe": probe})
    """,
    )
    name, line = result.sites()["bytes"]
    assert name in ("caf\\xe9.py", "caf\ufffd.py")
    assert line == 1


def test_a_relative_name_is_found_after_the_directory_changes(tmp_path):
    script = write(
        tmp_path / "jobs/job.py",
        """
        import os, probe
        probe.record()
        os.chdir("/")
        probe.probe("moved")
    """,
    )
    result = run_source(sys.executable, tmp_path, "import probe, runpy; runpy.run_path('jobs/job.py')")
    assert result.owners()["moved"]["file"] == str(script)


def test_memory_stays_flat_while_code_comes_and_goes(tmp_path):
    result = run_source(
        sys.executable,
        tmp_path,
        """
        import resource
        from probe import runtime, stream
        def peak_kib_after(steps):
            for _ in range(steps):
                exec("runtime.allocate(512, stream).free()")
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(-peak_kib_after(5_000) + peak_kib_after(40_000))
    """,
    )
    assert int(result.printed) < 1024


def test_an_oom_names_its_own_line_and_the_owners(every_python, tmp_path):
    result = run_source(
        every_python,
        tmp_path,
        """
        import tidemark
        from probe import record
        record()
        runtime = tidemark.runtime("host:1", limit="64MiB")
        stream = runtime.make_stream()
        def take(mib, label=""):
            return runtime.allocate(mib << 20, stream, label)
        kept = [take(10), take(10), take(10), take(8, "weights")]
        kept.append(runtime.allocate(16 << 20, stream))
        try:
            runtime.allocate(32 << 20, stream)
        except tidemark.OutOfMemoryError as error:
            print(error)
    """,
    )
    program = tmp_path / "program.py"
    assert f"\n  asked at     {program}:11\n" in result.printed
    assert result.printed.partition("  overflow ")[0].endswith(
        f"  top owners   30.0 MiB in 3 blocks: {program}:7\n"
        f"               16.0 MiB in 1 block: {program}:9\n"
        f'               8.00 MiB in 1 block: "weights" at {program}:7\n'
    )
    (refusal,) = report_of(tmp_path / "run.tidemark")["ooms"]
    assert (refusal["file"], refusal["line"]) == (str(program), 11)


def test_another_version_is_told_once_and_runs_on():
    source = f"""if True:
        import ctypes
        library = ctypes.CDLL({str(PREFIX / "lib/libtidemark_runtime.so")!r})
        print([library.tidemark_profiler_create(None, ctypes.byref(ctypes.c_void_p())) for _ in range(2)])
    """
    result = subprocess.run([find_interpreter("3.9"), "-c", source], capture_output=True, text=True, check=True)
    assert result.stdout == "[0, 0]\n"
    (notice,) = result.stderr.splitlines()
    assert notice.startswith("tidemark: Python lines are not recorded: this is Python 3.9,")


def test_a_scope_has_the_line_of_its_with(tmp_path):
    run_source(
        sys.executable,
        tmp_path,
        """
        import probe, tidemark
        probe.record()
        with tidemark.scope("step"):
            pass
    """,
    )
    trace = subprocess.check_output(
        [PREFIX / "bin/tidemark", "export", "--format=perfetto", "--output=-", tmp_path / "run.tidemark"], text=True
    )
    assert "program.py:3" in trace
