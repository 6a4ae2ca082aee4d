"""The search for what holds memory, on the host device, under every supported Python."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
import tidemark
from package_support import HERE, MIB, PREFIX, command, report

PRELUDE = """
import tidemark
runtime = tidemark.runtime("host:0", limit="16MiB")
stream = runtime.make_stream()
def blocks(count):
    return [runtime.allocate(1 << 20, stream) for _ in range(count)]
"""


def environment(**variables):
    return os.environ | {"PYTHONPATH": str(PREFIX / "share/tidemark/python")} | variables


def run(python, *arguments, status=0, **variables):
    result = subprocess.run([python, *arguments], env=environment(**variables), capture_output=True, text=True)
    assert result.returncode == status and "tidemark: " not in result.stderr, result.stdout + result.stderr
    return result


def holders(found, occasion):
    return [(each["name"], each["bytes"] // MIB) for each in found["holders"] if each["found_at"] == occasion]


@pytest.fixture
def program(tmp_path):
    def write(source):
        (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(source))
        return tmp_path / "program.py"

    return write


@pytest.fixture
def recorded(every_python, program, tmp_path):
    """The report on a program."""

    def record(source, status=0):
        run(every_python, program(source), tmp_path / "run.tidemark", status=status)
        return report(tmp_path / "run.tidemark")

    return lambda source, **options: record(
        "import sys\nprofiler = tidemark.Profiler(record=sys.argv[1])\n" + textwrap.dedent(source), **options
    )


def test_every_way_to_hold_a_block(every_python, tmp_path):
    result = run(every_python, HERE / "holder_cases.py", tmp_path / "run.tidemark")
    assert len(result.stdout.split()) == (HERE / "holder_cases.py").read_text().count("\ndef case_")


def test_the_exit_comes_after_other_threads_and_before_the_programs_handlers(recorded):
    found = recorded("""
        import atexit, threading
        history = []
        def finish():
            threading.main_thread().join()
            history.extend(blocks(4))
        threading.Thread(target=finish).start()
        atexit.register(history.clear)
    """)
    assert holders(found, "exit") == [("__main__.history", 4)]


def test_an_oom_that_is_caught_and_an_exception_that_is_not(recorded):
    source = """
        def probe():
            activations = blocks(10)
            blocks(10)
        def train():
            outputs = blocks(3)
            raise ValueError
        try:
            probe()
        except MemoryError:
            pass
        train()
    """
    found = recorded(source, status=1)
    assert ("probe() local activations", 10) in holders(found, "oom")
    assert holders(found, "exit") == [("train() local outputs", 3)]


def test_closing_a_recording_is_its_exit(recorded):
    found = recorded("""
        def main():
            with profiler:
                results = blocks(2)
        main()
    """)
    assert holders(found, "exit") == [("main() local results", 2)]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_process(every_python, tmp_path, method):
    source = f"""
        import multiprocessing, sys, tidemark
        kept = []
        def work(path):
            tidemark.Profiler(record=path)
            runtime = tidemark.runtime("host:1")
            kept.extend(runtime.allocate(1 << 20, runtime.make_stream()) for _ in range(3))
        if __name__ == "__main__":
            worker = multiprocessing.get_context({method!r}).Process(target=work, args=sys.argv[1:])
            worker.start()
            worker.join()
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(source))
    run(every_python, tmp_path / "program.py", tmp_path / "run.tidemark")
    found = report(tmp_path / "run.tidemark")
    assert holders(found, "exit") == [("__main__.kept", 3)]
    assert (found["truncated"], found["leaked_bytes"]) == (False, 0)


@pytest.mark.parametrize("wait", ["sys.stdin.read()", "while not select.select([0], [], [], 0)[0]: pass"])
def test_the_report_on_a_running_program(every_python, program, wait):
    source = f"""
        import select, sys
        profiler = tidemark.Profiler(attach=True)
        cache = blocks(5)
        print(profiler.socket_path, flush=True)
        {wait}
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([every_python, program(source)], env=environment(), text=True, **pipes) as process:
        found = json.loads(command("report", "--json", process.stdout.readline().strip()))
    assert holders(found, "request") == [("__main__.cache", 5)]
    assert process.returncode == 0


@pytest.mark.needs("torch")
def test_a_report_during_a_backward_pass_leaves_the_graphs_alone(program):
    source = """
        import sys, torch
        tidemark._watch.start_part("torch_steps")
        profiler = tidemark.Profiler(attach=True)
        cache = blocks(5)
        loss = torch.ones(1, requires_grad=True) * 2
        loss.grad_fn.next_functions[0][0].variable.blocks = blocks(3)
        def pause(_):
            print(profiler.socket_path, flush=True)
            sys.stdin.readline()
        loss.register_hook(pause)
        loss.backward()
        pause(None)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, program(source)], env=environment(), text=True, **pipes) as process:
        for expected in ([("__main__.cache", 5)], [("__main__.cache", 5), ("__main__.loss", 3)]):
            found = json.loads(command("report", "--json", process.stdout.readline().strip()))
            print(file=process.stdin, flush=True)
            assert holders(found, "request") == expected


def test_ooms_in_a_loop_get_a_small_share_of_the_time(program, tmp_path):
    source = """
        import sys, time
        from tidemark._watch import holders
        searches = []
        holders._find = lambda *_: searches.append(time.sleep(0.6)) or []
        with tidemark.Profiler(record=sys.argv[1]):
            for _ in range(20):
                try:
                    runtime.allocate(1 << 30, stream)
                except MemoryError:
                    pass
            print(len(searches))
    """
    assert 1 <= int(run(sys.executable, program(source), tmp_path / "run.tidemark").stdout) <= 2


def test_a_request_needs_a_recording():
    with pytest.raises(tidemark.InvalidInputError, match="no blocks are known"):
        tidemark.find_holders()


@pytest.mark.needs("torch")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_tensors_and_autograd_graphs(tmp_path, device):
    result = run(sys.executable, "-W", "error::UserWarning", HERE / "holder_torch_cases.py", tmp_path / "run", device)
    assert len(result.stdout.split()) == (HERE / "holder_torch_cases.py").read_text().count("\ndef case_")


GPU_PROGRAMS = {
    "torch": "import torch\nmake = lambda size: torch.empty(size, dtype=torch.uint8, device='cuda')",
    "cupy": "import cupy\nmake = lambda size: cupy.empty(size, 'u1')",
}


@pytest.mark.gpu
@pytest.mark.parametrize("flags", [[], ["--allocator"]], ids=["plain", "allocator"])
@pytest.mark.parametrize("package", [pytest.param(name, marks=pytest.mark.needs(name)) for name in GPU_PROGRAMS])
def test_a_frameworks_oom_and_exit(tmp_path, package, flags):
    source = """
        history = [make(8 << 20) for _ in range(4)]
        def probe():
            outputs = [make(8 << 20) for _ in range(3)]
            make(1 << 40)
        try:
            probe()
        except Exception:
            pass
    """
    (tmp_path / "program.py").write_text(GPU_PROGRAMS[package] + textwrap.dedent(source))
    command("run", *flags, "--record", tmp_path / "run.tidemark", "--", sys.executable, tmp_path / "program.py")
    found = report(tmp_path / "run.tidemark")
    assert holders(found, "oom") == [("__main__.history", 32), ("probe() local outputs", 24)]
    assert holders(found, "exit") == [("__main__.history", 32)]


@pytest.mark.gpu
@pytest.mark.needs("torch")
@pytest.mark.parametrize("flags", [[], ["--allocator"]], ids=["plain", "allocator"])
def test_graphs_are_read_at_an_oom_in_a_backward_pass(tmp_path, flags):
    source = """
        import contextlib, torch
        weight = torch.ones(1, device="cuda", requires_grad=True)
        losses = [(torch.ones(2 << 20, device="cuda") * weight).sum() for _ in range(4)]
        with contextlib.suppress(torch.OutOfMemoryError):
            weight.expand(1 << 40)[0].backward()
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(source))
    command("run", *flags, "--record", tmp_path / "run.tidemark", "--", sys.executable, tmp_path / "program.py")
    assert ("__main__.losses", 32) in holders(report(tmp_path / "run.tidemark"), "oom")
