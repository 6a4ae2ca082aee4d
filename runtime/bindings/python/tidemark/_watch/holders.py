"""Finds what keeps memory alive: at exit, at an OOM, and on request.

The library runs each search on a thread of its own, while the thread that wanted it waits. holder_thread.cpp says why.
"""

import ctypes
import enum
import functools
import gc
import os
import threading
import time
from ctypes import POINTER, c_bool, c_char_p, c_int64, c_size_t, c_uint8, c_uint64, c_ulong
from struct import Struct

from tidemark._errors import InvalidInputError
from tidemark._watch import start_part
from tidemark._watch._native import native
from tidemark._watch._notices import say
from tidemark._watch.holders_arrays import Kinds
from tidemark._watch.holders_roots import find_roots
from tidemark._watch.holders_search import Block, Search
from tidemark._watch.holders_tree import Holder, holders_of

_SEARCH_SECONDS = 1.7
_NAMING_SECONDS = 0.3
_MAX_BLOCKS = 100_000
#: Programs find their batch size by running out of memory. After the first second, OOMs get this share of the time.
_OOM_SHARE = 0.02


class Occasion(enum.IntEnum):
    """As in HoldersFound."""

    EXIT = 0
    OOM = 1
    REQUEST = 2


class _FoundHolder(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "description", "chain")),
        ("addresses", POINTER(c_uint64)),
        ("address_count", c_size_t),
    )


_SOUGHT_BLOCK = Struct("QQII")
_SearchFunction = ctypes.CFUNCTYPE(None, c_uint8, c_ulong)


def _declare(name: str, result: type | None, *arguments: type) -> "ctypes._CFunctionType":
    """These wait for other threads, so unlike the library's others they let go of Python's lock."""
    return ctypes.CFUNCTYPE(result, *arguments)((f"tidemark_holders_{name}", native))


_start = _declare("start", None, _SearchFunction)
_forked = _declare("forked", None)
_sought = _declare("sought", c_size_t, c_char_p, c_size_t)
_report = _declare("report", None, c_uint8, POINTER(_FoundHolder), c_size_t)
#: Takes an Occasion, and returns once the holders are recorded. False if nothing is being recorded or watched.
search = _declare("search", c_bool, c_uint8)
#: For PyTorch's allocator to call.
observe_oom = _declare("observe_oom", None, *[c_int64] * 4)
#: Must come before the interpreter is finalised.
stop = _declare("stop", None)


class _Searcher:
    """Runs one search at a time."""

    def __init__(self) -> None:
        self.latest_requested: list[Holder] = []
        self.callback = _SearchFunction(self._run)
        self._lock = threading.Lock()
        self._has_paused_collector = False
        self._oom_seconds = 0.0
        self._born = time.monotonic()

    def after_fork(self) -> None:
        """The thread of a search that was under way is gone."""
        _forked()
        self._lock = threading.Lock()
        self._resume_collector()

    def _run(self, occasion: int, waiting_thread: int) -> None:
        with self._lock:
            began = time.monotonic()
            if occasion == Occasion.OOM and self._oom_seconds > 1 + _OOM_SHARE * (began - self._born):
                return
            # A collection would run the program's finalizers, and free the very cycles that are to be found.
            self._has_paused_collector = gc.isenabled()
            if self._has_paused_collector:  # otherwise another thread may be about to resume it
                gc.disable()
            try:
                holders = _find(waiting_thread, began)
            except Exception as error:
                say(f"the search for holders failed: {error!r}")
                holders = []
            self._resume_collector()
            _record(occasion, holders)
            if occasion == Occasion.REQUEST:
                self.latest_requested = holders
            elif occasion == Occasion.OOM:
                self._oom_seconds += time.monotonic() - began

    def _resume_collector(self) -> None:
        if self._has_paused_collector:
            self._has_paused_collector = False
            gc.enable()


def _find(waiting_thread: int, began: float) -> list[Holder]:
    room = ctypes.create_string_buffer(_MAX_BLOCKS * _SOUGHT_BLOCK.size)
    count = _sought(room, _MAX_BLOCKS)
    if count == 0:
        return []
    blocks = map(Block._make, _SOUGHT_BLOCK.iter_unpack(memoryview(room)[: count * _SOUGHT_BLOCK.size]))
    heap = Search(blocks, Kinds(waiting_thread), find_roots(waiting_thread), began + _SEARCH_SECONDS)
    heap.run()
    return holders_of(heap, time.monotonic() + _NAMING_SECONDS)


def _record(occasion: int, holders: list[Holder]) -> None:
    found = [
        _FoundHolder(
            *(text.encode(errors="backslashreplace") for text in (holder.name, holder.description, holder.chain)),
            (c_uint64 * len(holder.addresses))(*holder.addresses),
            len(holder.addresses),
        )
        for holder in holders
    ]
    _report(occasion, (_FoundHolder * len(found))(*found), len(found))


@functools.cache
def _searcher() -> _Searcher:
    searcher = _Searcher()
    os.register_at_fork(after_in_child=searcher.after_fork)
    return searcher


def start() -> None:
    """Allows searches until `stop`."""
    _start(_searcher().callback)


def find_holders() -> list[Holder]:
    """What keeps memory alive now, the most bytes first, for each line that has 1 MiB or more. It is recorded too.

    It takes about 2 s at most, and runs none of the program's code. Tidemark knows the blocks only under
    `tidemark run`, or while a Profiler records: otherwise it raises InvalidInputError.
    """
    start_part("program_exit")
    searcher = _searcher()
    searcher.latest_requested = []
    # Under `tidemark run`, the recording begins with the first use of a GPU.
    if not search(Occasion.REQUEST) and "TIDEMARK_RUN" not in os.environ:
        raise InvalidInputError("no blocks are known: use `tidemark run`, or tidemark.Profiler(record=...)")
    return searcher.latest_requested
