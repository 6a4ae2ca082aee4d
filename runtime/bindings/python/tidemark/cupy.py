"""Makes Tidemark CuPy's allocator of device memory."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cupy  # type: ignore[import-not-found]

from tidemark import _errors, _extension, _watch
from tidemark._errors import InvalidInputError
from tidemark._library import library, made_by
from tidemark._runtime import Runtime, Stream, allocation_options
from tidemark._scope_stack import context_path
from tidemark._shared import runtime

__all__ = ["Graph", "OutOfMemoryError", "install", "use_on"]

# Values of cudaStream_t.
_DEFAULT_STREAMS = (0, 1)
_PER_THREAD_STREAM = 2
# CuPy then queues the null stream's kernels on each thread's own stream, though the current stream still reads as 0.
_NULL_IS_PER_THREAD = int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0")) != 0

# The GPUs that CuPy has allocated on. None stands for one that keeps CuPy's own pool.
_runtimes: dict[int, Runtime | None] = {}
_opening = threading.RLock()

_OPTIONS = allocation_options("", "device", 512)
# Every array needs these.
_current_device, _current_stream = cupy.cuda.runtime.getDevice, cupy.cuda.get_current_stream
_Pointer, _Memory = cupy.cuda.MemoryPointer, cupy.cuda.UnownedMemory


class OutOfMemoryError(cupy.cuda.memory.OutOfMemoryError, _errors.OutOfMemoryError):  # type: ignore[misc]
    """CuPy's own error, which scripts and CuPy itself catch, with Tidemark's explanation for its message."""

    def __init__(self, size: int, reserved: int, limit: int, explanation: str) -> None:
        super().__init__(size, reserved, limit)
        self.args = (explanation,)
        self._arguments = size, reserved, limit, explanation

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


def install() -> None:
    """From now on, arrays get their memory from `tidemark.runtime` of their GPU. Earlier ones stay valid."""
    _hear_of_captures()
    cupy.cuda.set_allocator(_allocate)
    _watch.start("cupy")


def use_on(array: cupy.ndarray, stream: cupy.cuda.Stream) -> None:
    """Says that a further stream uses the array, so that not even its own stream reuses the memory too early."""
    owner = getattr(array.data.mem, "_owner", None)
    if not isinstance(owner, _extension.Allocation):
        raise InvalidInputError("the array's memory is not Tidemark's: make it after tidemark.cupy.install()")
    device = array.data.device_id
    if stream.device_id not in (-1, device):
        raise InvalidInputError(f"the stream is on cuda:{stream.device_id}, and the memory on cuda:{device}")
    ours = _stream_for(device, stream.ptr)
    library.tidemark_use_on(ours.runtime.handle, owner.address, ours.handle)


class Graph:
    """A CUDA graph that is captured on a stream of its own.

    with tidemark.cupy.Graph() as graph:  # the work is captured, and not run
        y = cupy.tanh(x) * 2 + 1
    graph.launch()
    """

    def __init__(self) -> None:
        self._device: int = cupy.cuda.runtime.getDevice()
        self._stream: cupy.cuda.Stream | None = None
        self._graph: cupy.cuda.Graph | None = None

    def __enter__(self) -> Graph:
        if self._stream is not None:
            raise InvalidInputError("a Graph is captured only once")
        stream = self._stream = cupy.cuda.Stream(non_blocking=True)
        with contextlib.ExitStack() as undo:
            undo.enter_context(stream)
            stream.begin_capture()
            undo.push(functools.partial(self._end_capture, stream))
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:  # noqa: ANN401
        self._undo.__exit__(*error)

    def _end_capture(self, stream: cupy.cuda.Stream, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._graph = stream.end_capture()
            return
        # The body's error is the one to see, and it may well have spoilt the capture.
        with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
            stream.end_capture()

    def launch(self, stream: cupy.cuda.Stream | None = None) -> None:
        """Queues the graph's work, by default on the current stream."""
        if self._graph is None:
            raise InvalidInputError("the graph has not been captured")
        if cupy.cuda.runtime.getDevice() != self._device:
            raise InvalidInputError(f"the graph is on cuda:{self._device}: make that the current device to launch it")
        self._graph.launch(stream or cupy.cuda.get_current_stream())


def _allocate(size: int) -> cupy.cuda.MemoryPointer:
    device, size = _current_device(), int(size)  # CuPy's own pool takes 1e9 too
    if _runtime_of(device) is None:
        return cupy.get_default_memory_pool().malloc(size)
    stream = _stream_for(device, _current_stream(device).ptr)
    while True:
        try:
            owner = _extension.allocate(stream.runtime.handle, stream.handle, _OPTIONS, context_path(), size)
            return _Pointer(_Memory(owner.address, size, owner, device), 0)
        except _errors.OutOfMemoryError as error:
            _collect_or_raise(stream.runtime, size, str(error))


def _collect_or_raise(pool: Runtime, size: int, explanation: str) -> None:
    """Like CuPy's own pool, it looks for arrays in unreachable cycles before it gives up."""
    before = pool.stats()
    # Each refusal is counted and recorded, so the caller asks again only if that can help.
    if gc.collect() == 0 or pool.stats().requested >= before.requested:
        raise OutOfMemoryError(size, before.reserved, before.limit, explanation) from None


def _runtime_of(device: int) -> Runtime | None:
    if device not in _runtimes:
        with _opening:
            if device not in _runtimes:
                _runtimes[device] = _open(device)
    return _runtimes[device]


def _open(device: int) -> Runtime | None:
    """CuPy copies between GPUs with cudaMemcpyAsync, which takes mapped pages only if both GPUs can reach them."""
    others = set(range(cupy.cuda.runtime.getDeviceCount())) - {device}
    connected = all(cupy.cuda.runtime.deviceCanAccessPeer(other, device) for other in others)
    try:
        opened = runtime(f"cuda:{device}", backing=None if connected else "segments")
    except InvalidInputError:
        opened = runtime(f"cuda:{device}")  # it exists already, with other options
        if opened.backing != "segments":
            warnings.warn(
                f"CuPy keeps its own pool on cuda:{device}, as not every GPU can reach Tidemark's pages there: "
                "set TIDEMARK_BACKING=segments",
                stacklevel=4,
            )
            return None
    for peer in filter(None, _runtimes.values()):
        library.tidemark_runtime_share_with(opened.handle, peer.handle)
        library.tidemark_runtime_share_with(peer.handle, opened.handle)
    with cupy.cuda.Device(device):
        cupy.get_default_memory_pool().free_all_blocks()  # nothing will ask it for what it has cached
    return opened


def _stream_for(device: int, native: int) -> Stream:
    if native == _PER_THREAD_STREAM or (native == 0 and _NULL_IS_PER_THREAD):
        return _framework_stream(device, _PER_THREAD_STREAM, threading.get_ident())
    return _framework_stream(device, 0 if native in _DEFAULT_STREAMS else native, None)


@functools.lru_cache(maxsize=1024)
def _framework_stream(device: int, native: int, thread: int | None) -> Stream:
    """Each result has its own blocks. `thread` tells apart the per-thread default streams, which have one handle."""
    return _wrap(runtime(f"cuda:{device}"), native)


def _wrap(owner: Runtime, native: int) -> Stream:
    name = b"default" if native == 0 else b"cupy"
    return Stream(_runtime=owner, _handle=made_by("tidemark_stream_framework", owner.handle, native, name))


@functools.cache
def _hear_of_captures() -> None:
    """Tells the allocator of each capture as it begins.

    Otherwise it would notice only at the first allocation. Until then, a request on another stream could record an
    event for the whole context, and that breaks a capture.
    """
    streams = cupy.cuda.stream._BaseStream
    begin: Callable[..., None] = streams.begin_capture

    @functools.wraps(begin)
    def begin_capture(stream: cupy.cuda.Stream, *arguments: object, **keywords: object) -> None:
        device = cupy.cuda.runtime.getDevice() if stream.device_id == -1 else stream.device_id
        if _runtime_of(device) is None:
            return begin(stream, *arguments, **keywords)
        ours = _stream_for(device, stream.ptr)
        with _capture_expected(ours.runtime):
            begin(stream, *arguments, **keywords)
            # This makes the allocator notice. If it fails, so will the capture's first real allocation.
            with contextlib.suppress(_errors.Error):
                ours.runtime.allocate(0, ours)
        return None

    streams.begin_capture = begin_capture


@contextlib.contextmanager
def _capture_expected(owner: Runtime) -> Iterator[None]:
    """Keeps every thread from recording an event for the whole context, through a capture scope that stays empty."""
    unused = _wrap(owner, 0)
    with contextlib.ExitStack() as undo:
        memory = made_by("tidemark_graph_memory_create", owner.handle)
        undo.callback(library.tidemark_graph_memory_destroy, memory)
        undo.callback(library.tidemark_capture_end, made_by("tidemark_capture_begin", memory, unused.handle))
        yield
