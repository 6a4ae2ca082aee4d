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


def test_only_streams_that_can_be_kept_alive_are_borrowed():
    source = """
        foreign = cupy.runtime.make_stream()
        default, per_thread, external = (cupy.BaseStream(ptr) for ptr in (0, 2, foreign.native))
        for stream in default, cupy.Stream(), per_thread, external:
            with stream:
                cupy.empty(4 * MIB)
            print(stats().pending // MIB)
            cupy.runtime.trim()
    """
    assert lines(source) == ["0", "0", "4", "4"]


def test_the_null_stream_is_bare_when_cupy_makes_it_per_thread():
    source = """
        cupy.empty(4 * MIB)
        print(stats().pending // MIB)
    """
    assert lines(source, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1") == ["4"]


def test_a_borrowed_stream_is_released_before_it_is_destroyed():
    source = """
        from tidemark._library import library
        destroy = library.tidemark_stream_destroy
        cupy.Stream.__del__ = lambda self: print("CuPy destroys one")
        def announce(handle):
            print("Tidemark lets go of one")
            destroy(handle)
        streams = [cupy.Stream() for _ in range(65)]
        library.tidemark_stream_destroy = announce
        arrays = []
        while streams:
            with streams.pop():
                arrays.append(cupy.empty(2 * MIB))
        del cupy.Stream.__del__, arrays
        cupy.runtime.trim()
        print(stats().reserved)
    """
    assert lines(source) == ["Tidemark lets go of one", "CuPy destroys one", "0"]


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


def test_a_capture_allocates_only_through_a_graph():
    source = """
        with cupy.Stream() as stream:
            stream.begin_capture()
            try:
                cupy.empty(1)
            except tidemark.InvalidInputError as error:
                print("tidemark.cupy.Graph" in str(error))
        with tidemark.cupy.Graph() as graph:
            captured = cupy.empty(4 * MIB).data.ptr
        graph.launch()
        print(cupy.log, cupy.empty(4 * MIB).data.ptr != captured)
        cupy.runtime.trim()
        print(stats().reserved // MIB)
        del graph
        cupy.runtime.trim()
        print(stats().reserved // MIB)
    """
    assert lines(source) == ["True", "[('launch', 0)] True", "4", "0"]


def test_a_graphs_result_follows_the_stream_it_was_launched_on():
    source = """
        with tidemark.cupy.Graph() as graph:
            result = cupy.empty(4 * MIB)
        graph.launch()
        del graph
        cupy.runtime.trim()
        print(stats().requested // MIB)
        del result
        print(stats().pending // MIB)
    """
    assert lines(source) == ["4", "4"]


def test_a_graph_is_launched_only_on_its_own_device():
    source = """
        with tidemark.cupy.Graph() as graph:
            pass
        cupy.cuda.runtime.getDevice = lambda: 1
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
            print(stream.is_capturing(), cupy.cuda.get_current_stream().ptr)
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
