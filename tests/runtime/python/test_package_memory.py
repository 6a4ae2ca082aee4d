"""Runtimes, streams, blocks and their accounts, on host devices."""

import copy
import gc
import pickle
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import tidemark
from package_support import MIB, new_runtime


@pytest.fixture
def runtime():
    return new_runtime(limit="64MiB")


@pytest.fixture
def stream(runtime):
    return runtime.make_stream()


def test_the_accounts_follow_a_block(runtime, stream):
    with runtime.allocate(10 * MIB + 1, stream):
        pass
    block = runtime.allocate(3 * MIB + 2, stream)
    assert tidemark.stats(runtime.device) == tidemark.Stats(
        device=runtime.device,
        kind="device",
        reserved=12 * MIB,
        requested=3 * MIB + 2,
        padding=510,
        pending=0,
        cached=9 * MIB - 512,
        peak_requested=10 * MIB + 1,
        peak_reserved=12 * MIB,
        limit=64 * MIB,
        largest_hole=9 * MIB - 512,
        allocations=2,
        frees=1,
        hits=1,
        misses=1,
        remapped_pages=0,
        ooms=0,
    )
    assert tidemark.trim(runtime.device) == 8 * MIB
    tidemark.reset_peaks(runtime.device)
    assert (runtime.stats().peak_requested, runtime.stats().peak_reserved) == (block.size, 4 * MIB)


@pytest.mark.parametrize("kind", ["device", "pinned", "write_combined", "managed", "pageable"])
def test_each_kind_holds_bytes_in_a_pool_of_its_own(runtime, stream, kind):
    block = runtime.allocate(4, stream, kind=kind, alignment=8192)
    block.write(b"\0abc")
    block.write(bytearray(b"\xff"))
    assert (block.read(), block.address % 8192, runtime.stats(kind).requested) == (b"\xffabc", 0, 4)
    series = [line for line in tidemark.metrics_text().splitlines() if f'"{runtime.device}"' in line]
    assert any(f'"{kind}"' in line and line.endswith(" 4") for line in series)


def test_a_block_is_freed_once_however_that_comes(runtime, stream):
    runtime.allocate(100, stream)
    with runtime.allocate(100, stream) as block:
        block.free()
    for use in (block.read, lambda: block.write(b""), lambda: block.use_on(stream), lambda: block.address):
        with pytest.raises(tidemark.InvalidInputError, match="has been freed"):
            use()
    assert (runtime.stats().frees, runtime.stats().requested) == (2, 0)


def test_no_bytes_take_no_memory(runtime, stream):
    block = runtime.allocate(0, stream)
    assert (block.address, block.read(), runtime.stats().reserved) == (0, b"", 0)


def test_a_copy_that_could_outlive_the_handle_is_refused(runtime, stream):
    for owner in (stream, runtime.allocate(1, stream)):
        for duplicate in (copy.copy, pickle.dumps):
            with pytest.raises(TypeError, match="cannot be copied"):
                duplicate(owner)


def test_an_oom_is_a_memory_error_that_explains_itself(runtime, stream):
    weights = runtime.allocate(60 * MIB, stream, 'wé"ights\n%s')
    with pytest.raises(MemoryError, match=f"out of memory on {runtime.device}") as caught:
        runtime.allocate(8 * MIB, stream)
    assert isinstance(caught.value, tidemark.OutOfMemoryError)
    assert r'60.0 MiB in 1 block: "wé\"ights\n%s"' in str(caught.value)
    weights.free()
    assert runtime.allocate(8 * MIB, stream).size == 8 * MIB


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"size": -1}, tidemark.InvalidInputError, "size: -1"),
        ({"size": 2**64 + 1}, tidemark.InvalidInputError, "size: "),
        ({"size": 1.5}, TypeError, "integer"),
        ({"stream": types.SimpleNamespace(handle=1)}, TypeError, "must be a tidemark.Stream"),
        ({"kind": "fast"}, tidemark.InvalidInputError, "kind: 'fast'"),
        ({"alignment": 3}, tidemark.InvalidInputError, "alignment: 3"),
        ({"label": "a\0b"}, tidemark.InvalidInputError, "null character"),
        ({"label": 7}, TypeError, "label must be a str"),
    ],
)
def test_a_bad_argument_is_named(runtime, stream, arguments, error, words):
    with pytest.raises(error, match=words):
        runtime.allocate(**{"size": 1, "stream": stream} | arguments)
    assert runtime.stats().allocations == 0


@pytest.mark.parametrize("handle_class", [tidemark.Runtime, tidemark.Stream, tidemark.Block])
def test_only_the_package_makes_its_handles(handle_class):
    with pytest.raises(TypeError, match="positional argument"):
        handle_class("host:0")


def test_debug_mode_gives_a_block_its_red_zone():
    runtime = new_runtime(debug=True)
    with runtime.allocate(512, runtime.make_stream()):
        assert runtime.stats().padding == 4096
    with pytest.raises(tidemark.InvalidInputError, match="with other options"):
        tidemark.runtime(runtime.device, debug=False)


def test_options_are_compared_by_value():
    runtime = new_runtime(limit="64MiB")
    assert tidemark.runtime(runtime.device, limit=64 << 20) is runtime


def test_a_write_must_fit(runtime, stream):
    with pytest.raises(ValueError, match="3 bytes do not fit in a block of 2"):
        runtime.allocate(2, stream).write(b"abc")


@pytest.mark.parametrize("option", ["limit", "host_limit", "max_cached", "cross_stream_waits", "backing", "debug"])
def test_a_bad_option_is_named(option):
    with pytest.raises(tidemark.InvalidInputError, match=f"^{option}: .*off"):
        new_runtime(**{option: "off"})


def test_options_take_effect():
    runtime = new_runtime(limit=8 * MIB, host_limit="4MiB", max_cached=0, cross_stream_waits=False)
    assert (runtime.stats().limit, runtime.stats("pinned").limit) == (8 * MIB, 4 * MIB)
    runtime.allocate(4 * MIB, runtime.make_stream()).free()
    assert runtime.stats().reserved == 0


def test_a_device_has_one_runtime_whose_options_are_the_first(runtime):
    assert tidemark.runtime(runtime.device) is tidemark.runtime(runtime.device, limit="64MiB") is runtime
    assert runtime in tidemark.runtimes()
    assert runtime.uuid is None
    with pytest.raises(tidemark.InvalidInputError, match="exists already"):
        tidemark.runtime(runtime.device, limit="1GiB")


def test_another_runtimes_stream_is_refused(runtime):
    with pytest.raises(tidemark.InvalidInputError, match="another runtime"):
        runtime.allocate(1, new_runtime().make_stream())


def test_other_streams_hold_a_block_back(runtime, stream):
    other = runtime.make_stream()
    with runtime.allocate(4 * MIB, stream) as block:
        block.use_on(other)
    assert runtime.stats().pending == 4 * MIB
    runtime.trim()
    runtime.allocate(2 * MIB, runtime.bare_stream(other.native)).free()
    assert runtime.stats().pending == 2 * MIB


def test_a_borrowed_stream_keeps_its_owner(runtime):
    owner = new_runtime().make_stream()
    watch = weakref.ref(owner)
    borrowed = runtime.borrow_stream(0, owner=owner)
    del owner
    gc.collect()
    assert watch() is not None
    del borrowed
    assert watch() is None


def test_a_block_is_freed_after_its_weak_references_and_before_its_stream(runtime):
    block, seen = runtime.allocate(4 * MIB, runtime.make_stream()), []
    weakref.finalize(block, lambda: seen.append(runtime.stats().requested))
    del block
    assert (seen, runtime.stats().requested, runtime.stats().pending) == ([4 * MIB], 0, 0)


@pytest.mark.parametrize("borrows", [False, True])
def test_a_finalizer_in_a_cycle_may_use_its_block_unless_the_stream_is_borrowed(runtime, borrows):
    outcomes = []

    class Holder:
        def __del__(self):
            try:
                outcomes.append(self.block.read())
            except tidemark.InvalidInputError as error:
                outcomes.append(str(error))

    gc.collect()  # so that no collection changes the order in which these are finalized
    holder = Holder()
    holder.itself = holder
    holder.block = runtime.allocate(4, runtime.borrow_stream(0, owner=holder) if borrows else runtime.make_stream())
    holder.block.write(b"kept")
    del holder
    gc.collect()
    assert (outcomes, runtime.stats().requested) == (["stream is NULL" if borrows else b"kept"], 0)


def test_threads_that_free_one_block_free_it_once(runtime, stream):
    blocks = [runtime.allocate(512, stream) for _ in range(2000)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: [block.free() for block in blocks], range(4)))
    assert (runtime.stats().frees, runtime.stats().requested) == (2000, 0)


def test_threads_never_share_a_block(runtime):
    def work(number):
        stream, pattern = runtime.make_stream(), bytes([number]) * 1000
        for _ in range(50):
            with runtime.allocate(len(pattern), stream) as block:
                block.write(pattern)
                assert block.read() == pattern

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert (runtime.stats().frees, runtime.stats().requested) == (200, 0)
