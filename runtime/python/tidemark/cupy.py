"""Makes Tidemark CuPy's allocator of device memory."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
from typing import Any
from weakref import WeakSet

import cupy  # type: ignore[import-not-found]

from tidemark import _errors
from tidemark._errors import InvalidInputError
from tidemark._library import c_unsigned, library, made_by
from tidemark._runtime import Runtime, Stream, allocate_raw, release_with
from tidemark._shared import runtime

__all__ = ["Graph", "OutOfMemoryError", "install", "use_on"]

# Values of cudaStream_t.
_DEFAULT_STREAMS = (0, 1)
_PER_THREAD_STREAM = 2
# CuPy then queues the null stream's kernels on each thread's own stream, though the current stream still reads as 0.
_NULL_IS_PER_THREAD = int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0")) != 0

# For each cudaStream_t on which a Graph is capturing, the live blocks that have been allocated there.
_captures: dict[int, WeakSet[_Owner]] = {}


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
    cupy.cuda.set_allocator(_allocate)


def use_on(array: cupy.ndarray, stream: cupy.cuda.Stream) -> None:
    """Says that work on a further stream uses the array, so that its memory outlasts that work."""
    owner = getattr(array.data.mem, "_owner", None)
    if not isinstance(owner, _Owner):
        raise InvalidInputError("the array's memory is not Tidemark's: make it after tidemark.cupy.install()")
    ours = _stream_for(array.data.device_id, stream)
    library.tidemark_use_on(ours.runtime.handle, owner.address, ours.handle)


class Graph:
    """A CUDA graph that keeps the memory of the arrays that were made while it was captured.

    with tidemark.cupy.Graph() as graph:  # the work is captured, and not run
        y = cupy.tanh(x) * 2 + 1
    graph.launch()
    """

    def __init__(self) -> None:
        self._device: int = cupy.cuda.runtime.getDevice()
        self._memory = made_by("tidemark_graph_memory_create", _runtime_of(self._device).handle)
        release_with(self, library.tidemark_graph_memory_destroy, self._memory)
        self._stream: cupy.cuda.Stream | None = None
        self._graph: cupy.cuda.Graph | None = None
        self._results: WeakSet[_Owner] = WeakSet()
        self._launched_on: Stream | None = None

    def __enter__(self) -> Graph:
        if self._stream is not None:
            raise InvalidInputError("a Graph is captured only once")
        # A stream of its own, as neither default stream can have a capture scope.
        stream = self._stream = cupy.cuda.Stream(non_blocking=True)
        ours = _stream_for(self._device, stream)
        with contextlib.ExitStack() as undo:
            undo.callback(library.tidemark_capture_end, made_by("tidemark_capture_begin", self._memory, ours.handle))
            _captures[stream.ptr] = self._results
            undo.callback(_captures.pop, stream.ptr)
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
        # The null stream would be another GPU's, which is not watched for this one's memory.
        if cupy.cuda.runtime.getDevice() != self._device:
            raise InvalidInputError(f"the graph is on cuda:{self._device}: make that the current device to launch it")
        stream = stream or cupy.cuda.get_current_stream()
        ours = _stream_for(self._device, stream)
        if ours is not self._launched_on:
            library.tidemark_graph_memory_launch_on(self._memory, ours.handle)
            # Later work on this stream reads the results, perhaps after the graph has gone.
            for owner in self._results:
                library.tidemark_use_on(owner.runtime, owner.address, ours.handle)
            self._launched_on = ours
        self._graph.launch(stream)


class _Owner:
    """Frees a block when CuPy lets go of it, which may be while the interpreter is taken apart."""

    __slots__ = ("__weakref__", "address", "runtime")
    _free = library.tidemark_free

    def __init__(self, runtime: int, address: int) -> None:
        self.runtime = runtime
        self.address = address

    def __del__(self) -> None:
        address, self.address = self.address, 0  # a weak reference still leads here
        self._free(self.runtime, address)


def _allocate(size: int) -> cupy.cuda.MemoryPointer:
    device, theirs = cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream()
    captured = _captures.get(theirs.ptr)
    if captured is None and theirs.ptr not in _DEFAULT_STREAMS and theirs.is_capturing():
        raise InvalidInputError(
            "cannot allocate on a stream that is capturing, as the graph would go on using the memory after it is "
            "freed: capture with tidemark.cupy.Graph, on its own stream, or make every array beforehand"
        )
    stream = _stream_for(device, theirs)
    owner = _Owner(stream.runtime.handle, _allocate_or_collect(c_unsigned(size, "size"), stream))
    if captured is not None:
        captured.add(owner)
    return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(owner.address, size, owner, device), 0)


def _allocate_or_collect(size: int, stream: Stream) -> int:
    """Like CuPy's own pool, it looks for arrays in unreachable cycles before it gives up."""
    while True:
        try:
            return allocate_raw(stream.runtime, size, stream, None)
        except _errors.OutOfMemoryError as error:
            before = stream.runtime.stats()
            # Each refusal is counted and recorded, so it asks again only if that can help.
            if gc.collect() == 0 or stream.runtime.stats().requested >= before.requested:
                raise OutOfMemoryError(size, before.reserved, before.limit, str(error)) from None


@functools.cache
def _runtime_of(device: int) -> Runtime:
    with cupy.cuda.Device(device):
        cupy.get_default_memory_pool().free_all_blocks()  # nothing will ask it for what it has cached
    return runtime(f"cuda:{device}")


def _stream_for(device: int, stream: cupy.cuda.Stream) -> Stream:
    if stream.ptr in _DEFAULT_STREAMS:
        return _bare_stream(device) if _NULL_IS_PER_THREAD else _default_stream(device)
    # Only a stream that CuPy made knows its device. Anybody else's may be destroyed behind our back.
    if isinstance(stream, cupy.cuda.Stream) and stream.device_id == device:
        return _borrowed_stream(stream)
    if stream.device_id not in (-1, device):
        raise InvalidInputError(f"the stream is on cuda:{stream.device_id}, and the memory on cuda:{device}")
    return _bare_stream(device)


@functools.cache
def _default_stream(device: int) -> Stream:
    return _runtime_of(device).borrow_stream(0, "default")


@functools.cache
def _bare_stream(device: int) -> Stream:
    """The allocator never looks at a bare stream's handle, so this one stands for them all."""
    return _runtime_of(device).bare_stream(_PER_THREAD_STREAM)


@functools.lru_cache(maxsize=64)
def _borrowed_stream(stream: cupy.cuda.Stream) -> Stream:
    """CuPy destroys a stream before any weak reference hears of it, and the next stream gets its handle.

    So the most recently used are kept alive. When one drops out it is fenced, and its blocks are freed as a bare
    stream's are.
    """
    return _runtime_of(stream.device_id).borrow_stream(stream.ptr, "cupy", owner=stream)
