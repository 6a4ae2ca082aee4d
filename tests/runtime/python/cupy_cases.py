"""CuPy on a GPU. test_cupy_on_a_gpu.py runs this in a process of its own, as it changes CuPy's allocator for good."""

import gc
import pickle
import threading
import warnings

import cupy
import numpy
import pytest
import tidemark.cupy

MIB = 1 << 20
WORDS = 8 * MIB  # of an array of 32 MiB

runtime = tidemark.runtime("cuda:0", limit="512MiB")
earlier = cupy.arange(10, dtype=cupy.int32)
tidemark.cupy.install()

spin = cupy.RawKernel(
    'extern "C" __global__ void spin(long long cycles) {'
    "  for (const long long start = clock64(); clock64() - start < cycles;) {}"
    "}",
    "spin",
)


def stall():
    """Holds up the current stream for about a tenth of a second."""
    spin((1,), (1,), (numpy.int64(200_000_000),))


def filled(value):
    array = cupy.empty(WORDS, dtype=cupy.int32)
    array.fill(value)
    return array


def holds(array, value):
    cupy.cuda.Device().synchronize()
    return bool((array.get() == value).all())


def write_late_and_free():
    """Whoever gets this memory too early has it overwritten."""
    array = cupy.empty(WORDS, dtype=cupy.int32)
    stall()
    array.fill(1)


@pytest.fixture(autouse=True, scope="module")
def kernels_are_loaded():
    """Loading one waits for the device, which would hide a race."""
    stall()
    assert holds(filled(1), 1)


@pytest.fixture(autouse=True)
def nothing_is_stranded():
    yield
    gc.collect()
    tidemark.trim()
    assert runtime.stats().reserved == 0


def test_arrays_are_counted_and_right():
    x = cupy.arange(1000, dtype=cupy.int32)
    assert tidemark.stats().requested == 4000
    assert numpy.array_equal((x + x).get(), numpy.arange(0, 2000, 2))
    assert cupy.empty(0).data.ptr == 0
    assert earlier.get().tolist() == list(range(10))


def test_a_size_need_not_be_an_int():
    assert [cupy.cuda.alloc(size).mem.size for size in (1e6, numpy.int64(7))] == [1_000_000, 7]


def test_a_warm_loop_on_a_stream_only_hits():
    with cupy.cuda.Stream(non_blocking=True):
        filled(0)
        misses = runtime.stats().misses
        assert len({filled(value).data.ptr for value in range(20)}) == 1
        assert runtime.stats().misses == misses


def test_an_oom_is_cupys_own_with_the_explanation():
    kept = cupy.empty(400 * MIB, dtype=cupy.uint8)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="live blocks leave too little") as caught:
        cupy.empty(200 * MIB, dtype=cupy.uint8)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    del kept
    assert holds(filled(5), 5)


def test_an_array_in_a_cycle_makes_room():
    cycle = [cupy.empty(400 * MIB, dtype=cupy.uint8)]
    cycle.append(cycle)
    del cycle
    assert cupy.empty(400 * MIB, dtype=cupy.uint8).nbytes == 400 * MIB


def test_streams_that_come_and_go_never_share_a_block_in_flight():
    with cupy.cuda.Stream(non_blocking=True):
        write_late_and_free()
    for _ in range(100):
        with cupy.cuda.Stream(non_blocking=True):
            cupy.empty(1)
    with cupy.cuda.Stream(non_blocking=True):
        array = filled(2)
    assert holds(array, 2)


def test_a_foreign_stream_may_be_destroyed_and_its_handle_reused():
    def foreign():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return cupy.cuda.ExternalStream(
                cupy.cuda.runtime.streamCreateWithFlags(cupy.cuda.runtime.streamNonBlocking)
            )

    with foreign() as first:
        write_late_and_free()
    cupy.cuda.runtime.streamDestroy(first.ptr)
    with foreign() as second:
        array = filled(2)
    cupy.cuda.runtime.streamDestroy(second.ptr)
    assert holds(array, 2)


def test_two_threads_on_the_per_thread_stream_never_share_a_block_in_flight():
    freed, done = threading.Event(), threading.Event()

    def other():
        try:
            with cupy.cuda.Stream.ptds:
                write_late_and_free()
        finally:
            freed.set()
        done.wait()

    thread = threading.Thread(target=other, daemon=True)
    thread.start()
    freed.wait()
    with cupy.cuda.Stream.ptds:
        array = filled(2)
    done.set()
    thread.join()
    assert holds(array, 2)


def test_use_on_keeps_an_array_for_another_stream():
    side, array = cupy.cuda.Stream(non_blocking=True), cupy.empty(WORDS, dtype=cupy.int32)
    with side:
        stall()
        array.fill(1)
    tidemark.cupy.use_on(array[10:], side)
    del array
    assert holds(filled(2), 2)
    with pytest.raises(tidemark.InvalidInputError, match="not Tidemark's"):
        tidemark.cupy.use_on(earlier, side)


def test_a_graph_keeps_its_temporaries():
    x = filled(0)
    with tidemark.cupy.Graph() as graph:
        y = (x + x) + x
    for value in (1, 5):
        x.fill(value)
        bystanders = [filled(7) for _ in range(3)]
        tidemark.trim()
        graph.launch()
        assert holds(y, 3 * value)
        assert all(holds(array, 7) for array in bystanders)


def test_a_graphs_result_outlives_it_on_the_stream_it_was_launched_on():
    with tidemark.cupy.Graph() as graph:
        result = filled(0)
    graph.launch()
    del graph
    tidemark.trim()
    stall()
    result.fill(1)
    del result
    with cupy.cuda.Stream(non_blocking=True):
        array = filled(2)
    assert holds(array, 2)


def test_an_oom_ends_a_capture_cleanly():
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError), tidemark.cupy.Graph():
        filled(1)
        cupy.empty(600 * MIB, dtype=cupy.uint8)
    assert holds(filled(2), 2)


def test_a_use_on_another_stream_needs_no_word_while_the_arrays_own_stream_allocates_nothing():
    reader, other = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    array, copy = filled(1), filled(0)
    cupy.cuda.Device().synchronize()
    with reader:
        stall()
        cupy.copyto(copy, array)
    del array
    with other:
        filled(7)
    assert holds(copy, 1)


def test_cupys_own_capture_keeps_its_temporaries():
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = filled(0)
        (x + x) + x
        stream.begin_capture()
        y = (x + x) + x
        graph = stream.end_capture()
        for value in (1, 5):
            x.fill(value)
            tidemark.trim()
            bystanders = [filled(7) for _ in range(3)]
            graph.launch()
            assert holds(y, 3 * value)
            assert all(holds(array, 7) for array in bystanders)


def test_a_capture_that_allocates_nothing_survives_other_streams_requests():
    x, captured = filled(1), cupy.cuda.Stream(non_blocking=True)
    filled(2)
    captured.begin_capture()
    with cupy.cuda.Stream(non_blocking=True):
        filled(3)
    tidemark.trim()
    with captured:
        x.fill(4)
    graph = captured.end_capture()
    cupy.cuda.Device().synchronize()
    graph.launch()
    assert holds(x, 4)


def test_a_stream_that_joins_a_capture_may_allocate():
    origin, branch = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    x = filled(2)
    assert holds(x + x, 4)
    origin.begin_capture()
    branch.wait_event(origin.record())
    with branch:
        left = (x + x) + x
    with origin:
        right = (x + x) + x
        origin.wait_event(branch.record())
        total = left + right
    origin.end_capture().launch(origin)
    assert holds(total, 12)


@pytest.mark.skipif(cupy.cuda.runtime.getDeviceCount() < 2, reason="there is only one GPU")
def test_copies_between_gpus():
    source = filled(3)
    with cupy.cuda.Device(1):
        assert holds(source.copy(), 3)
