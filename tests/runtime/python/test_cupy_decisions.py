"""The CuPy adapter's choices, against a stand-in for CuPy that lives in a process of its own."""

import textwrap

from package_support import script

PRELUDE = """
import gc, pickle
import cupy_on_the_host as cupy, tidemark
cupy.install()
MIB, stats = 1 << 20, cupy.runtime.stats
"""


def lines(source, **variables):
    return script(PRELUDE + textwrap.dedent(source), **variables).splitlines()


def test_every_kind_of_stream_reuses_its_own_arrays_at_once():
    source = """
        foreign = cupy.runtime.make_stream()
        default, per_thread, external = (cupy.BaseStream(ptr) for ptr in (0, 2, foreign.native))
        for stream in default, cupy.Stream(), per_thread, external:
            with stream:
                print(cupy.empty(4 * MIB).data.ptr == cupy.empty(4 * MIB).data.ptr, stats().pending)
    """
    assert lines(source) == ["True 0"] * 4


def test_each_thread_has_a_null_stream_of_its_own_when_cupy_makes_it_per_thread():
    source = """
        import threading
        cupy.empty(4 * MIB)
        thread = threading.Thread(target=cupy.empty, args=[4 * MIB])
        thread.start()
        thread.join()
        print(stats().reserved // MIB)
    """
    assert lines(source) == ["4"]
    assert lines(source, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1") == ["8"]


def test_a_size_is_any_number_that_cupys_own_pool_takes():
    source = """
        import numpy
        arrays = [cupy.empty(size) for size in (1e6, numpy.int64(2000), numpy.float64(30))]
        print(stats().requested)
    """
    assert lines(source) == ["1002030"]


def test_an_oom_holds_no_array_once_it_is_handled():
    source = """
        gc.disable()
        def too_much():
            kept = cupy.empty(600 * MIB)
            cupy.empty(600 * MIB)
        try:
            too_much()
        except MemoryError:
            pass
        print(stats().requested)
    """
    assert lines(source) == ["0"]


def test_a_stream_may_be_destroyed_under_its_arrays():
    source = """
        arrays = []
        for _ in range(1100):
            with cupy.Stream():
                arrays.append(cupy.empty(MIB // 2))
                del arrays[:-10]
        del arrays
        cupy.runtime.trim()
        print(stats().reserved)
    """
    assert lines(source) == ["0"]


TWO_GPUS = """
import warnings
from tidemark._library import library
warnings.showwarning = lambda message, *_: print(message)
share = library.tidemark_runtime_share_with
library.tidemark_runtime_share_with = lambda *both: (share(*both), print("shared"))
cupy.cuda.runtime.getDeviceCount = lambda: 2
cupy.cuda.runtime.deviceCanAccessPeer = lambda *_: {connected}
for device in 1, 0:
    cupy.device = device
    array = cupy.empty(MIB)
    print(array.data if isinstance(array.data, str) else tidemark.cupy.runtime(f"cuda:{{device}}").backing)
"""


def test_connected_gpus_open_their_pages_to_each_other():
    assert lines(TWO_GPUS.format(connected=True)) == ["pages", "shared", "shared", "pages"]


def test_unconnected_gpus_use_segments_or_else_cupys_own_pool():
    second, warning, first = lines(TWO_GPUS.format(connected=False))
    assert (second, first) == ("segments", "from CuPy's pool")
    assert warning.startswith("CuPy keeps its own pool on cuda:0")


def test_an_oom_is_cupys_own_and_comes_after_a_collection():
    source = """
        gc.disable()
        cycle = [cupy.empty(600 * MIB)]
        cycle.append(cycle)
        del cycle
        kept = cupy.empty(600 * MIB)
        try:
            cupy.empty(600 * MIB)
        except cupy.OutOfMemoryError as error:
            print(isinstance(error, tidemark.OutOfMemoryError), "top owners" in str(error), stats().ooms)
            print(str(pickle.loads(pickle.dumps(error))) == str(error))
    """
    assert lines(source) == ["True True 2", "True"]


def test_a_graph_is_captured_on_a_stream_of_its_own_and_launched_on_the_current_one():
    source = """
        with tidemark.cupy.Graph() as graph:
            stream = cupy.cuda.get_current_stream()
            print(stream.capturing, stream.ptr != 0)
        graph.launch()
        print(stream.capturing, cupy.log)
    """
    assert lines(source) == ["True True", "False [('launch', 0)]"]


def test_a_graph_is_launched_only_on_its_own_device():
    source = """
        with tidemark.cupy.Graph() as graph:
            pass
        cupy.device = 1
        try:
            graph.launch()
        except tidemark.InvalidInputError as error:
            print(cupy.log, error)
    """
    assert lines(source) == ["[] the graph is on cuda:0: make that the current device to launch it"]


def test_a_failed_capture_ends_and_cannot_be_launched():
    source = """
        try:
            with tidemark.cupy.Graph() as graph:
                stream = cupy.cuda.get_current_stream()
                cupy.empty(4 * MIB)
                cupy.empty(2048 * MIB)
        except cupy.OutOfMemoryError:
            print(stream.capturing, cupy.cuda.get_current_stream().ptr)
        try:
            graph.launch()
        except tidemark.InvalidInputError as error:
            print(error)
        del graph
        print(cupy.runtime.trim() // MIB)
    """
    assert lines(source) == ["False 0", "the graph has not been captured", "4"]


def test_use_on_holds_an_array_back():
    source = """
        array = cupy.empty(4 * MIB)
        tidemark.cupy.use_on(array, cupy.Stream())
        del array
        print(stats().pending // MIB)
    """
    assert lines(source) == ["4"]


def test_a_refused_use_on_opens_nothing():
    source = """
        foreign = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(512, 512, None, 1), 0)
        try:
            tidemark.cupy.use_on(type("Array", (), {"data": foreign}), cupy.BaseStream(0))
        except tidemark.InvalidInputError:
            print(tidemark.runtimes() == [cupy.runtime])
    """
    assert lines(source) == ["True"]


def test_arrays_overflow_in_place_of_an_oom():
    source = """
        import os
        os.dup2(1, 2)
        cupy.runtime.set_limit("32MiB")
        arrays = [cupy.empty(8 * MIB) for _ in range(5)]
        print(stats().overflowed >= 8 * MIB, stats().ooms)
    """
    notice, outcome = lines(source, TIDEMARK_OVERFLOW="16MiB")
    assert "its coldest memory goes to the host" in notice
    assert outcome == "True 0"
