"""The injection library in a real process, with stand-ins for the driver and CUPTI."""

import re
import shutil
import signal

import pytest
from inject_support import GUEST, MIB, Program, by_site, tidemark


@pytest.fixture
def program(prefix, tmp_path):
    return Program(prefix, tmp_path)


def test_a_library_is_listed_by_name_with_exact_bytes(program):
    outcome = program.run("""
        guest.allocate(0x1000_0000, 1_234_567)
        guest.allocate(0x2000_0000, 1000)
        guest.release(0x2000_0000)
        guest.allocate_self_reported(0x3000_0000, 64 * MIB)
        metrics = Scrape()
        assert metrics.sum("library_bytes", library="inject_guest") == 1_234_567
        assert metrics.sum("call_duration_seconds_count", call="cuMemAlloc") == 2
        assert "libcupti" not in open("/proc/self/maps").read(), "it would slow every launch"
    """)
    assert outcome.stderr == ""
    [library] = program.report()["libraries"]
    assert (library["library"], library["bytes"], library["peak_bytes"]) == (GUEST, 1_234_567, 1_235_567)
    text = " ".join(tidemark(program.prefix, "report", program.recording).stdout.split())
    assert f"{GUEST} cuda:0 device 1.18 MiB 1,234,567" in text


def test_two_libraries_that_take_turns_are_told_apart(program, tmp_path):
    twin = shutil.copy(program.guest, tmp_path / "libtwin.so.2")
    program.run(f"""
        twin = ctypes.CDLL({str(twin)!r})
        twin.allocate.argtypes = guest.allocate.argtypes
        for turn in range(1, 7):
            (guest if turn % 2 else twin).allocate(turn * MIB, turn)
    """)
    assert by_site(program.report()["held"], "bytes") == {(GUEST, ""): 1 + 3 + 5, ("libtwin", ""): 2 + 4 + 6}


CONTEXTS = """
    def use_primary(device):
        context = ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        driver.cuCtxSetCurrent(context)

    def use_new(device):
        context = ctypes.c_void_p()
        driver.cuCtxCreate_v4(ctypes.byref(context), None, 0, device)
        return context

    def allocate(size):
        guest.allocate(size * MIB, size)

    def live():
        return [Scrape().sum("library_bytes", device=f"cuda:{device}") for device in range(3)]
"""


def test_a_block_is_on_the_device_of_its_context_even_if_a_handle_comes_again(program):
    body = """
    for device, size in ((0, 1), (1, 2), (0, 4)):
        use_primary(device)
        allocate(size)
    first = use_new(1)
    allocate(8)
    assert live() == [1 + 4, 2 + 8, None]
    driver.cuCtxDestroy_v2(first)
    assert use_new(2).value == first.value
    allocate(16)
    assert live() == [1 + 4, 2, 16]
    """
    program.run(CONTEXTS + body)


def test_memory_goes_with_the_last_use_of_its_context(program):
    body = """
    for device, size in ((0, 1), (0, 2), (1, 4), (1, 8)):
        use_primary(device)
        allocate(size)
    context = use_new(2)
    driver.cuCtxAttach(ctypes.byref(context), 0)
    allocate(16)
    for left in ([3, 12, 16], [0, 12, 0]):
        driver.cuDevicePrimaryCtxRelease_v2(0)
        driver.cuCtxDetach(context)
        assert live() == left
    driver.cuDevicePrimaryCtxReset_v2(1)
    assert live() == [0, 0, 0]
    """
    program.run(CONTEXTS + body)


def test_green_and_graphics_contexts_take_their_memory_with_them_too(program):
    body = """
    green, graphics = ctypes.c_void_p(), ctypes.c_void_p()
    use_primary(0)
    driver.cuGreenCtxCreate(ctypes.byref(green), None, 0, 0)
    allocate(1)
    driver.cuGLCtxCreate_v2(ctypes.byref(graphics), 0, 0)
    allocate(2)
    driver.cuDevicePrimaryCtxRelease_v2(0)
    assert live()[0] == 1 + 2
    driver.cuCtxDestroy_v2(graphics)
    assert live()[0] == 1
    driver.cuGreenCtxDestroy(green)
    assert live()[0] == 0
    """
    program.run(CONTEXTS + body)


def test_a_slow_destruction_spares_the_next_context_with_its_handle(program):
    body = """
    @ctypes.CFUNCTYPE(None)
    def meanwhile():
        use_new(1)
        allocate(2)

    context = use_new(0)
    allocate(1)
    driver.fake_overtake_destruction(meanwhile)
    driver.cuCtxDestroy_v2(context)
    allocate(4)
    assert live() == [0, 2 + 4, None]
    driver.cuCtxDestroy_v2(context)
    assert live() == [0, 0, None]
    """
    program.run(CONTEXTS + body)


def test_a_recording_with_no_memory_in_it_does_not_rule_out_leaks(program):
    program.run("")
    text = tidemark(program.prefix, "report", program.recording).stdout
    assert "Leaks: unknown" in text
    assert "Out of memory: unknown" in text


def test_what_a_stream_captures_does_not_happen_yet(program):
    program.run("""
        from ctypes import byref, c_uint64 as word
        kept, unused, captured, other, per_thread = word(), word(), word(0x100), word(0x200), word(2)

        def work(stream, size):
            driver.cuMemAllocAsync(byref(unused), word(size), stream)
            driver.cuMemcpyDtoDAsync_v2(kept, kept, word(size), stream)

        driver.cuMemAllocAsync(byref(kept), word(1), None)
        driver.cuStreamBeginCapture_v2(captured, 0)
        work(captured, 2)
        driver.cuMemFreeAsync(kept, captured)
        work(other, 4)
        driver.cuStreamEndCapture(captured, None)
        work(captured, 8)
        driver.cuStreamBeginCapture_v2(per_thread, 0)
        driver.cuMemAllocAsync_ptsz(byref(unused), word(16), None)
        driver.cuStreamEndCapture(per_thread, None)
        driver.cuMemAllocAsync_ptsz(byref(unused), word(32), None)
        metrics = Scrape()
        assert metrics.sum("memory_bytes", state="requested") == 1 + 4 + 8 + 32
        assert metrics.sum("copied_bytes_total") == 4 + 8
    """)


def test_what_the_driver_will_not_say_is_unavailable(program):
    outcome = program.run(
        f"""
        import subprocess
        guest.allocate(0x1000_0000, MIB)
        assert Scrape().sum("device_unattributed_bytes") is None
        subprocess.run([{str(program.prefix / "bin/tidemark")!r}, "top", "--once", str(os.getpid())], check=True)
        """,
        TIDEMARK_ATTACH="on",
        TIDEMARK_SOCKET_FOLDER=str(program.recording.parent),
    )
    assert "unattributed unavailable" in outcome.stdout
    assert program.report()["devices"][0]["unattributed_bytes"] is None
    text = " ".join(tidemark(program.prefix, "report", program.recording).stdout.split())
    assert "(unattributed) cuda:0 device unavailable" in text


def test_nvtx_ranges_are_scopes(program):
    program.run(r"""
        def allocate(bytes):
            guest.allocate(bytes << 20, bytes)

        assert guest.pop() < 0
        assert (guest.push(b"step"), guest.push_wide("重み")) == (0, 1)
        allocate(1)
        assert guest.pop() == 1
        guest.push_in(b"NCCL", b"ncclAllReduce")
        allocate(2)
        guest.pop_in(b"NCCL")
        guest.push_in(b"loader", b'"%s"\n')
        allocate(4)
        guest.pop()  # "step", from under the other domain's range
        guest.pop_in(b"loader")
        allocate(8)
        for _ in range(100):
            guest.push(b"deep")
        for _ in range(99):
            guest.pop()
        allocate(16)
    """)
    assert by_site(program.report()["held"], "bytes") == {
        (GUEST, "step/重み"): 1,
        (GUEST, "step"): 2,
        (GUEST, 'step/"%s"\n'): 4,
        (GUEST, ""): 8,
        (GUEST, "deep"): 16,
    }


def test_numbered_ranges_do_not_use_up_the_scopes(program):
    program.run("""
        for step in range(20_000):
            guest.push(b"step %d" % step)
            if step in (3, 19_999):
                guest.allocate(step << 20, step)
            guest.pop()
        guest.push(b"evaluate")
        guest.allocate(1 << 20, 1)
    """)
    assert by_site(program.report()["held"], "bytes") == {
        (GUEST, "step 3"): 3,
        (GUEST, "step #"): 19_999,
        (GUEST, "evaluate"): 1,
    }


def test_a_leak_a_pageable_copy_and_an_oom_are_named(program):
    program.run("""
        guest.allocate(1 << 40, 512 * MIB)
        guest.allocate(0, 900 * MIB)
        for tensor in range(1, 321):
            guest.upload((1 << 40) + tensor * MIB, 100)
        for step in range(40):
            guest.push(b"history")
            guest.allocate((step + 1) * MIB, MIB)
            guest.pop()
            guest.push(b"load")
            guest.allocate(1 << 41, 16 * MIB)
            guest.upload(1 << 41, 16 * MIB)
            guest.release(1 << 41)
            guest.pop()
    """)
    found = program.report()
    assert by_site(found["leaks"], "bytes") == {(GUEST, "history"): 40 * MIB}
    assert by_site(found["held"], "bytes") == {(GUEST, ""): 512 * MIB}
    assert by_site(found["locality"], "verdicts") == {
        (GUEST, "load"): {"repeated_pageable_copy": 40},
        (GUEST, ""): {"pageable_copy": 320},
    }
    [refusal] = found["ooms"]
    assert f"cuMemAlloc found no room for 900 MiB of device memory for {GUEST}" in refusal["explanation"]
    assert f"{GUEST} 512 MiB" in refusal["explanation"]
    assert "process    unavailable\n  free       unavailable\n" in refusal["explanation"]
    assert next(call["errors"] for call in found["calls"] if call["call"] == "cuMemAlloc") == 1

    text = " ".join(tidemark(program.prefix, "report", program.recording).stdout.split())
    assert re.search(r"leak 40.0 MiB.* program.py:\d+ guest.allocate\(\(step", text)
    assert re.search(r"copies 640 MiB pageable.* program.py:\d+ guest.upload\(1 << 41", text)


def test_loading_a_model_is_listed_but_is_no_lead(program):
    program.run("""
        guest.allocate(1 << 40, 512 * MIB)
        for tensor in range(320):
            guest.upload((1 << 40) + tensor * MIB, MIB)
    """)
    text = " ".join(tidemark(program.prefix, "report", program.recording).stdout.split())
    assert "Look here first" not in text
    assert "320 0 cuda:0 program.py:" in text


def test_a_recording_opens_after_sigkill(program):
    body = """
        import subprocess
        guest.allocate(0x1000_0000, 3 * MIB)
        report = [%r, "report", os.environ["TIDEMARK_RECORD"]]
        while b"3.00 MiB" not in subprocess.run(report, capture_output=True).stdout:
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    program.run(body % str(program.prefix / "bin/tidemark"), status=-signal.SIGKILL)
    found = program.report()
    assert (found["truncated"], found["peak_live_bytes"]) == (True, 3 * MIB)


def test_a_forked_child_is_left_alone(program):
    program.run("""
        guest.allocate(0x1000_0000, MIB)
        if os.fork() == 0:
            guest.push(b"worker")
            guest.release(0x1000_0000)
            guest.allocate(0x2000_0000, 9 * MIB)
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """)
    found = program.report()
    assert (found["truncated"], found["peak_live_bytes"], found["frees"]) == (False, MIB, 0)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"FAKE_DRIVER_THROWS": "1"}, "following CUDA's calls has failed"),
        ({"TIDEMARK_STACKS": "perhaps"}, "TIDEMARK_STACKS"),
        ({"TIDEMARK_METRICS": "not an address"}, "TIDEMARK_METRICS"),
        ({"TIDEMARK_RECORD": "/dev/null/run.tidemark"}, "TIDEMARK_RECORD"),
    ],
)
def test_a_fault_is_one_message_and_the_program_runs_on(program, variables, cause):
    outcome = program.run(
        "guest.push(b'step'); guest.allocate(MIB, MIB); guest.release(MIB); print('done')", **variables
    )
    assert outcome.stdout == "done\n"
    [message] = outcome.stderr.splitlines()
    assert cause in message
    assert "runs on" in message


def test_the_ledger_goes_on_while_another_tool_holds_cupti(program):
    outcome = program.run(
        "guest.allocate(MIB, 77)",
        PRELOADED_CUPTI=str(program.prefix / "libexec/tidemark/libfake_activity.so"),
        FAKE_CUPTI_HOLDER="Nsight Systems",
        TIDEMARK_KERNELS="on",
    )
    [message] = outcome.stderr.splitlines()
    assert "Nsight Systems holds it" in message
    assert program.report()["peak_live_bytes"] == 77


def test_an_extension_module_goes_by_its_package(program, tmp_path):
    package = tmp_path / "site-packages/framework"
    package.mkdir(parents=True)
    program.guest = shutil.copy(program.guest, package / "_core.cpython-312-x86_64-linux-gnu.so")
    # The copy no longer finds Tidemark's library by its own place.
    program.run("guest.allocate(MIB, 77)", LD_LIBRARY_PATH=str(program.prefix / "lib"))
    assert by_site(program.report()["held"], "bytes") == {("framework", ""): 77}


def test_cupti_12_is_shared_with_the_program(program):
    outcome = program.run(
        """
        cupti = ctypes.CDLL("libcupti.so.12")
        assert not hasattr(cupti, "cuptiSubscribe_v2")
        assert cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None) == 0
        assert cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None) != 0
        driver.cuMemsetD8_v2(ctypes.c_uint64(MIB), 0, ctypes.c_uint64(77))
        """,
        PRELOADED_CUPTI=str(program.prefix / "libexec/tidemark/libfake_activity_12.so"),
        TIDEMARK_KERNELS="on",
    )
    assert (outcome.stderr, [row["bytes"] for row in program.report()["kernels"]["by_name"]]) == ("", [77])


def run_among_packages(program, folder, runtime, installed, **variables):
    """Traces kernels, with that CUDA runtime. Returns the CUPTIs that it has loaded, and its messages."""
    built, packages = program.prefix / "libexec/tidemark", folder / "site-packages"
    files = {f"framework.libs/libcudart-9335f6a2.so.{runtime}": "inject_guest.so"}
    if 12 in installed:
        files["nvidia/cuda_cupti/lib/libcupti.so.12"] = "libfake_activity_12.so"
    if 13 in installed:
        files["nvidia/cu13/lib/libcupti.so.13"] = "libfake_activity.so"
    for path, source in files.items():
        (packages / path).parent.mkdir(parents=True)
        shutil.copy(built / source, packages / path)
    program.guest = packages / next(iter(files))
    outcome = program.run(
        "print(*{line.split('.')[-1].strip() for line in open('/proc/self/maps') if 'libcupti.so' in line})",
        TIDEMARK_KERNELS="on",
        LD_LIBRARY_PATH=str(program.prefix / "lib"),
        **variables,
    )
    return outcome.stdout.split(), outcome.stderr


@pytest.mark.parametrize(
    ("runtime", "driver", "chosen"),
    [("12.8.90", "13000", "12"), ("13.0.96", "13000", "13"), ("13.0.96", "12080", "12")],
)
def test_the_cupti_that_fits_the_program_and_the_driver_is_chosen(program, tmp_path, runtime, driver, chosen):
    assert run_among_packages(program, tmp_path, runtime, [12, 13], FAKE_DRIVER_VERSION=driver) == ([chosen], "")


def test_an_unfit_cupti_is_not_kept_and_the_message_says_how_to_install_one(program, tmp_path):
    loaded, message = run_among_packages(
        program, tmp_path, "12.6.0", [12, 13], FAKE_CUPTI_IS_OLD="1", FAKE_DRIVER_VERSION="12080"
    )
    assert loaded == []
    assert "pip install 'nvidia-cuda-cupti-cu12>=12.8'" in message
