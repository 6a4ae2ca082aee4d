"""CuPy's and JAX's pools under the ledger, with stand-ins for them and for the driver."""

import shutil
import textwrap
from pathlib import Path

import pytest
from inject_support import GUEST, MIB, Program

START = """
sys.path[:0] = [{packages!r}, {tidemark!r}]
from tidemark import _watch
"""
CUPY = """
import cupy_stand_in as cupy
cupy.install(guest)
"""
JAX = """
import jax_stand_in as jax
jax.install()
_watch.start("jax")
"""


class FrameworkProgram(Program):
    """The stand-ins are installed as packages, so that their lines are not taken for the program's."""

    def run_with(self, framework, body, **options):
        packages = self.recording.with_name("site-packages")
        packages.mkdir()
        for stand_in in Path(__file__).parent.glob("*_stand_in.py"):
            shutil.copy(stand_in, packages)
        start = START.format(packages=str(packages), tidemark=str(self.prefix / "share/tidemark/python"))
        outcome = self.run(start + framework + textwrap.dedent(body), **options)
        assert "tidemark:" not in outcome.stderr
        return self.report()


@pytest.fixture
def program(prefix, tmp_path):
    return FrameworkProgram(prefix, tmp_path)


def test_cupys_arrays_have_their_lines_and_are_counted_once(program):
    found = program.run_with(
        CUPY,
        """
        _watch.start("cupy")
        kept = []
        for step in range(30):
            temporary = cupy.empty(4 * MIB)
            kept.append(cupy.empty(2 * MIB - 100))
            del temporary
        guest.allocate(1 << 30, MIB)
        metrics = Scrape()
        assert metrics.sum("memory_reserved_bytes") == metrics.sum("library_bytes") == 65 * MIB
        assert metrics.sum("memory_bytes", state="padding") == 30 * 100
        assert (metrics.sum("cache_hits_total", cache="CuPy"), metrics.sum("cache_misses_total")) == (29, 31)
        cupy.get_default_memory_pool().free_all_blocks()
        assert Scrape().sum("memory_reserved_bytes") == 61 * MIB
        """,
    )
    [leak] = found["leaks"]
    assert (leak["source"], leak["bytes"]) == ("kept.append(cupy.empty(2 * MIB - 100))", 30 * (2 * MIB - 100))
    assert found["unmatched_events"] == 0


def test_cupys_pool_still_takes_a_size_that_is_no_int(program):
    program.run_with(
        CUPY,
        """
        _watch.start("cupy")
        array = cupy.empty(1e6)
        assert Scrape().sum("memory_bytes", state="requested") == 1_000_000
        """,
    )


def test_cupys_arrays_may_die_on_another_thread_or_in_a_child(program):
    program.run_with(
        CUPY,
        """
        import threading
        _watch.start("cupy")
        arrays = [cupy.empty(MIB), cupy.empty(0)]
        if (child := os.fork()) == 0:
            arrays.clear()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert Scrape().sum("memory_bytes", state="requested") == MIB
        thread = threading.Thread(target=arrays.clear)
        thread.start()
        thread.join()
        assert Scrape().sum("memory_bytes", state="requested") == 0
        """,
    )


def test_a_programs_own_pool_is_watched_if_it_takes_plain_device_memory(program):
    program.run_with(
        CUPY,
        """
        _watch.start("cupy")
        plain, other = cupy.cuda.MemoryPool(), cupy.cuda.MemoryPool(lambda size: cupy.cuda.memory._malloc(size))
        cupy.cuda.set_allocator(plain.malloc)
        assert cupy.cuda.get_allocator() == plain.malloc
        arrays = [cupy.empty(MIB), other.malloc(2 * MIB)]
        metrics = Scrape()
        assert (metrics.sum("memory_bytes", state="requested"), metrics.sum("cache_misses_total")) == (3 * MIB, 1)
        """,
    )


def test_cupys_oom_is_recorded_once_and_reaches_the_program(program):
    found = program.run_with(
        CUPY,
        """
        _watch.start("cupy")
        kept = [cupy.empty(MIB) for _ in range(3)]
        try:
            cupy.empty(2048 * MIB)
        except cupy.OutOfMemoryError as error:
            assert str(error) == "Out of memory allocating 2,147,483,648 bytes"
        else:
            sys.exit(1)
        """,
    )
    [oom] = found["ooms"]
    assert (oom["source"], oom["bytes"]) == ("cupy.empty(2048 * MIB)", 2048 * MIB)
    assert "the request is larger than the device" in oom["explanation"]
    assert ("oom", "__main__.kept") in [(holder["found_at"], holder["name"]) for holder in found["holders"]]


def test_another_allocator_of_cupys_is_left_alone(program):
    found = program.run_with(
        CUPY,
        """
        cupy.cuda.set_allocator(cupy.cuda.memory._malloc)
        _watch.start("cupy")
        assert (cupy.cuda.get_allocator(), cupy.cuda.MemoryPool) == (cupy.cuda.memory._malloc, cupy.MemoryPool)
        array = cupy.empty(MIB)
        """,
    )
    assert [(row["library"], row["peak_bytes"]) for row in found["libraries"]] == [(GUEST, MIB)]


def test_jaxs_leak_is_put_down_to_the_line_whose_arrays_stay(program):
    found = program.run_with(
        JAX,
        """
        kept = []
        for step in range(40):
            temporary = jax.compute(100 * MIB)
            kept.append(jax.compute(16 * MIB))
            del temporary
        """,
    )
    [leak] = found["leaks"]
    assert (leak["source"], leak["bytes"]) == ("kept.append(jax.compute(16 * MIB))", 640 * MIB)
    assert [heap["peak_reserved_bytes"] for heap in found["heaps"] if not heap["from_driver"]] == [4096 * MIB]


def test_a_brief_jax_loop_leaks_however_long_the_exit_takes(program):
    found = program.run_with(
        JAX,
        """
        kept = []
        for step in range(40):
            weights, result = jax.compute(16 * MIB, results=2)
            kept.append(result)
        time.sleep(0.5)
        """,
    )
    assert [leak["bytes"] for leak in found["leaks"]] == [pytest.approx(640 * MIB, rel=0.1)]


def test_slow_loading_before_a_brief_jax_loop_is_no_leak(program):
    found = program.run_with(
        JAX,
        """
        weights = [(jax.compute(16 * MIB), time.sleep(0.02)) for layer in range(24)]
        for step in range(40):
            result = jax.compute(MIB)
        """,
    )
    assert found["findings"] == []


def test_work_that_jax_has_queued_is_no_leak(program):
    found = program.run_with(
        JAX,
        """
        for step in range(30):
            jax.device.scratch += 16 * MIB
            result = jax.compute(MIB)
        jax.device.scratch = 0
        """,
    )
    assert (found["findings"], found["unclear"]) == ([], [])


def test_jaxs_peak_between_samples_is_kept_and_is_no_leak(program):
    found = program.run_with(JAX, "for step in range(40):\n    result = jax.compute(MIB, scratch=256 * MIB)")
    assert (found["peak_live_bytes"], found["leaks"]) == (258 * MIB, [])


def test_jax_is_sampled_on_a_timer_if_the_program_has_the_hook(program):
    program.run_with(
        JAX,
        """
        import threading
        jax.api._post_hook_state.set_global(programs_hook := lambda *_: None)
        result = jax.compute(MIB)
        deadline = time.monotonic() + 30
        while Scrape().sum("memory_bytes", state="requested") != MIB:
            assert time.monotonic() < deadline
        assert (jax.api._post_hook_state.value, threading.active_count()) == (programs_hook, 1)
        """,
    )


def test_an_oom_that_ends_a_jax_program_is_recorded(program):
    [oom] = program.run_with(JAX, "jax.compute(6144 * MIB)", status=1)["ooms"]
    assert (oom["source"], oom["bytes"]) == ("jax.compute(6144 * MIB)", 6144 * MIB)
    assert oom["explanation"] == "JAX could not allocate 6.00 GiB"  # and nothing else of the exception's text


@pytest.mark.parametrize(
    ("body", "allocator"), [("assert not jax.backends", "default"), ("jax.compute(1)", "platform")]
)
def test_jax_is_left_alone_while_it_has_no_pool(program, body, allocator):
    found = program.run_with(JAX, body, XLA_PYTHON_CLIENT_ALLOCATOR=allocator)
    assert [heap for heap in found["heaps"] if not heap["from_driver"]] == []
