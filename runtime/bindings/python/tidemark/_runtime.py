"""A device's runtime, its streams and its blocks."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal, TypeAlias, get_args

from tidemark import _extension, _watch
from tidemark._errors import InvalidInputError
from tidemark._library import (
    DeviceInfo,
    PoolStats,
    SleepOptions,
    c_choice,
    c_text,
    c_texts,
    c_unsigned,
    library,
    made_by,
    out_of_range,
    quick,
)
from tidemark._scope_stack import context_path
from tidemark._stream_handle import StreamHandle

MemoryKind = Literal["device", "pinned", "write_combined", "managed", "pageable"]
Advice = Literal["cold", "hot"]
SleepAction = Literal["save", "keep", "discard"]
#: One or several of the labels, scopes and categories that blocks have.
Names: TypeAlias = str | Iterable[str]


def kind_number(kind: MemoryKind) -> int:
    return c_choice(kind, get_args(MemoryKind), "kind")


@functools.lru_cache(maxsize=1024, typed=True)
def allocation_options(label: str, kind: MemoryKind, alignment: int) -> _extension.AllocationOptions:
    """Checking them takes longer than allocating does."""
    return c_text(label, "label"), c_unsigned(alignment, "alignment"), kind_number(kind)


def advice_number(advice: Advice | None) -> int:
    return c_choice(advice, (None, *get_args(Advice)), "advice")


def as_names(names: Names) -> list[str]:
    if not isinstance(names, Iterable):
        raise TypeError(f"names must be a str or several, not {type(names).__name__}")
    return [names] if isinstance(names, str) else list(names)


@dataclass(frozen=True, kw_only=True)
class Stats:
    """One pool at one moment. Sizes are bytes, and reserved = requested + padding + pending + cached."""

    device: str
    kind: MemoryKind
    reserved: int  #: physical memory taken from the driver
    requested: int  #: live blocks, as asked for
    padding: int  #: what rounding added to live blocks
    pending: int  #: freed, but held for unfinished work elsewhere or for a graph
    cached: int  #: free for reuse
    peak_requested: int
    peak_reserved: int
    limit: int
    largest_hole: int  #: the largest stretch of cached memory
    allocations: int
    frees: int
    hits: int  #: allocations that needed no new or remapped memory
    misses: int
    remapped_pages: int
    ooms: int
    overflowed: int = 0  #: the reserved memory that is in host pages
    asleep: int = 0  #: the reserved memory that the driver has until the runtime wakes
    offloaded: int = 0  #: PyTorch's saved activations that are on the host
    overflow_limit: int = 0  #: for `overflowed` and `offloaded` together
    moved_to_host: int = 0  #: by overflow and offloading, so far
    moved_to_device: int = 0
    stalled_ns: int = 0  #: how long moves and offloading have held the program up

    @property
    def resident(self) -> int:
        """The reserved memory that is on the device, and so counts against the limit."""
        return self.reserved - self.overflowed - self.asleep


def stats_of(device: str, kind: MemoryKind, pool: PoolStats) -> Stats:
    return Stats(device=device, kind=kind, **{field.name: getattr(pool, field.name) for field in fields(Stats)[2:]})


def _require_stream(stream: object) -> None:
    """Other libraries' streams have a `handle` too, which the C API would take for one of its own."""
    if not isinstance(stream, Stream):
        raise TypeError(f"stream must be a tidemark.Stream, not {type(stream).__name__}: see Runtime.borrow_stream")


class Runtime:
    """The memory of one device, which `tidemark.runtime` gives. Any thread may use it."""

    def __init__(self, *, _handle: int) -> None:
        _watch.start_part("program_exit")
        info = DeviceInfo()
        quick.tidemark_runtime_device(_handle, info)
        self.handle = _handle  #: the tidemark_runtime*, for an extension module
        self.device: str = info.name.decode()  #: "cuda:0" or "host:0"
        self.model: str = info.model.decode()
        self.uuid: str | None = info.uuid.decode() or None
        self.capacity: int = info.capacity
        self.backing: str = info.backing.decode()  #: "pages" or "segments"

    def __repr__(self) -> str:
        return f"<tidemark.Runtime on {self.device}>"

    def make_stream(self, name: str = "stream") -> Stream:
        """A new stream, which is destroyed with the result."""
        return Stream(_runtime=self, _handle=made_by("tidemark_stream_create", self.handle, c_text(name, "name")))

    def borrow_stream(self, native: int, name: str = "borrowed", *, owner: object = None) -> Stream:
        """Wraps a cudaStream_t that outlives the result, which keeps `owner` alive. 0 is the default stream."""
        arguments = self.handle, c_unsigned(native, "native"), c_text(name, "name")
        stream = Stream(_runtime=self, _handle=made_by("tidemark_stream_borrow", *arguments), _owner=owner)
        stream._handle.destroy_with(stream)  # before a finalizer can destroy the native stream
        return stream

    def bare_stream(self, native: int) -> Stream:
        """Wraps a cudaStream_t that may be destroyed at any time. Its blocks are slower to be reused."""
        return Stream(_runtime=self, _handle=made_by("tidemark_stream_bare", self.handle, c_unsigned(native, "native")))

    def allocate(
        self, size: int, stream: Stream, label: str = "", *, kind: MemoryKind = "device", alignment: int = 512
    ) -> Block:
        """`size` bytes that work queued on `stream` from now on may use."""
        _require_stream(stream)
        options = allocation_options(label, kind, alignment)
        try:
            return Block(_extension.allocate(self.handle, stream.handle, options, context_path(), size), stream)
        except OverflowError:
            raise out_of_range(size, "size") from None

    def stats(self, kind: MemoryKind = "device") -> Stats:
        pool = PoolStats()
        library.tidemark_stats(self.handle, kind_number(kind), pool)
        return stats_of(self.device, kind, pool)

    def reset_peaks(self) -> None:
        """Starts every pool's peaks again from the present figures."""
        library.tidemark_reset_peaks(self.handle)

    def trim(self) -> int:
        """Gives idle memory back to the driver, waiting for the work that still uses it. Returns how many bytes."""
        given_back = ctypes.c_size_t()
        library.tidemark_trim(self.handle, given_back)
        return given_back.value

    def set_limit(self, limit: int | str) -> None:
        """Trims, spills and overflows to meet the limit, or else keeps the old one and raises OutOfMemoryError."""
        library.tidemark_set_limit(self.handle, c_text(str(limit), "limit"))

    def advise(self, target: int | str, advice: Advice | None) -> None:
        """As `tidemark.advise`, for a name or for an address in a live device block."""
        number = advice_number(advice)
        if isinstance(target, str):
            library.tidemark_advise_all(self.handle, c_text(target, "target"), number)
        else:
            library.tidemark_advise(self.handle, c_unsigned(target, "target"), number)

    def has_name(self, name: str) -> bool:
        """Whether it is the label, a scope or the category of any live device block."""
        answer = ctypes.c_int32()
        library.tidemark_has_name(self.handle, c_text(name, "name"), answer)
        return answer.value != 0

    def sleep(self, *, keep: Names = (), save: Names = (), discard: Names = (), otherwise: SleepAction = "save") -> int:
        """Waits for the device's work, gives its memory back to the driver, and returns how many bytes fell asleep.

        A block that is kept stays usable, one that is saved wakes with its contents, and one that is discarded may not.
        `keep` outranks `save`, which outranks `discard`. Nothing may touch a sleeping block, but it may be freed.
        """
        options = SleepOptions(
            keep=c_texts(as_names(keep), "keep"),
            save=c_texts(as_names(save), "save"),
            discard=c_texts(as_names(discard), "discard"),
            otherwise=c_choice(otherwise, get_args(SleepAction), "otherwise"),
        )
        slept = ctypes.c_size_t()
        library.tidemark_sleep(self.handle, options, slept)
        return slept.value

    def wake(self, names: Names | None = None) -> int:
        """Puts the sleeping blocks of those names, or all, back at their addresses, and returns how many bytes.

        If it raises, as OutOfMemoryError for lack of room, they sleep on unharmed.
        """
        if names is not None and not (names := as_names(names)):
            return 0
        woken = ctypes.c_size_t()
        library.tidemark_wake(self.handle, None if names is None else c_texts(as_names(names), "names"), woken)
        return woken.value


class Stream:
    """A queue of device work that a runtime has made or wrapped."""

    def __init__(self, *, _runtime: Runtime, _handle: int, _owner: object = None) -> None:
        self.runtime = _runtime
        self._handle = StreamHandle(_handle)
        self._owner = _owner

    def __reduce__(self) -> str:
        raise TypeError("a tidemark.Stream cannot be copied or pickled")

    @property
    def handle(self) -> int:
        """The tidemark_stream*, for an extension module."""
        return self._handle.value

    @property
    def native(self) -> int:
        """On a GPU, the cudaStream_t."""
        return made_by("tidemark_stream_native", self.handle)

    def synchronize(self) -> None:
        """Waits until the work queued so far is done."""
        library.tidemark_stream_synchronize(self.handle)


class Block:
    """Owns one allocation. `free`, the end of a `with` statement or its collection frees it, in its stream's order."""

    def __init__(self, _allocation: _extension.Allocation, _stream: Stream, /) -> None:
        self._allocation = _allocation  # first, so that it is freed while its stream is still there
        self._stream = _stream

    def __enter__(self) -> Block:
        return self

    def __exit__(self, *_: object) -> None:
        _extension.free(self._allocation)

    def __reduce__(self) -> str:
        raise TypeError("a tidemark.Block cannot be copied or pickled")

    @property
    def size(self) -> int:
        return self._allocation.size

    @property
    def address(self) -> int:
        """It never changes, and is 0 if the size is."""
        if (address := self._allocation.address) is None:
            raise InvalidInputError("the block has been freed")
        return address

    def free(self) -> None:
        """It does not wait for queued work. A second call does nothing."""
        _extension.free(self._allocation)

    def use_on(self, stream: Stream) -> None:
        """Says that work on a further stream uses the block, so that a free keeps the memory until that is done."""
        _require_stream(stream)
        library.tidemark_use_on(self._stream.runtime.handle, self.address, stream.handle)

    def write(self, data: bytes) -> None:
        """Copies `data` to the start of the block, after its stream's work so far, and waits for that."""
        data = bytes(memoryview(data))
        if len(data) > self.size:
            raise InvalidInputError(f"data: {len(data):,} bytes do not fit in a block of {self.size:,}")
        self._copy(self.address, data, len(data))

    def read(self) -> bytes:
        """The block's contents, once its stream's work so far is done."""
        contents = ctypes.create_string_buffer(self.size)
        self._copy(contents, self.address, self.size)
        return contents.raw

    def _copy(self, to: object, source: object, size: int) -> None:
        try:
            library.tidemark_copy(to, source, size, self._stream.handle)
        finally:  # even on Ctrl-C, as Python's side of the copy must outlive it
            library.tidemark_stream_synchronize(self._stream.handle)
