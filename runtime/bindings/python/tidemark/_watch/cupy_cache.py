"""Follows every array, segment and OOM of CuPy's memory pools.

CuPy's memory hooks belong to one thread each and say nothing of released segments, so they are left to the program.
Instead `MemoryPool` becomes a subclass of itself, and each block and segment carries a capsule that reports its end,
on whichever thread that comes. A pool over managed, stream-ordered or the program's own memory is seen at the driver.
"""

import contextlib
import ctypes
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from typing import Any

import cupy  # type: ignore[import-not-found]

from tidemark._watch import holders
from tidemark._watch._native import native

_FRAMEWORK = b"CuPy"
#: The package whose extension calls CUDA's runtime.
_LIBRARY = b"cupy_backends"
_LIMIT_SETTING = b"set_limit() or CUPY_GPU_MEMORY_LIMIT"

_memory = cupy.cuda.memory
_Pool: Any = _memory.MemoryPool
_current_stream = cupy.cuda.get_current_stream

_open = ctypes.PYFUNCTYPE(c_void_p, c_char_p, c_char_p, c_int)(("tidemark_cache_open", native))
_set_filling = ctypes.PYFUNCTYPE(None, c_bool)(("tidemark_cache_set_filling", native))
_lease_segment = ctypes.PYFUNCTYPE(py_object, c_void_p, c_void_p, c_size_t)(("tidemark_cache_lease_segment", native))
_refused = ctypes.PYFUNCTYPE(None, c_void_p, c_char_p, c_int, c_size_t, c_size_t, c_size_t, c_char_p)(
    ("tidemark_cache_refused", native)
)
_lease_block: Callable[[int, int, int, int, int], object] = ctypes.PYFUNCTYPE(py_object)(
    ("tidemark_cache_lease_block_function", native)
)()


class _Heaps(dict[int, int]):
    """By device. All of a device's pools share one."""

    def __missing__(self, device: int) -> int:
        heap: int | None = _open(_FRAMEWORK, _LIBRARY, device)
        if heap is None:
            raise MemoryError
        return self.setdefault(device, heap)


_heaps = _Heaps()


class _Segment(_memory.Memory):  # type: ignore[misc,name-defined]
    __slots__ = ("lease",)


def _allocate_segment(size: int) -> object:
    try:
        _set_filling(True)
        segment = _Segment(size)
    finally:
        _set_filling(False)
    segment.lease = _lease_segment(_heaps[segment.device_id], segment.ptr, size)
    return _memory.MemoryPointer(segment, 0)


class MemoryPool(_Pool):  # type: ignore[misc]
    __doc__ = _Pool.__doc__
    __module__ = _Pool.__module__
    __is_watched = False

    def __init__(self, allocator: Callable[[int], object] | None = None) -> None:
        self.__is_watched = allocator is None or allocator is _memory._malloc
        super().__init__(_allocate_segment if self.__is_watched else allocator)

    def malloc(self, size: int) -> object:
        try:
            pointer = _Pool.malloc(self, size)
        except _memory.OutOfMemoryError:
            if self.__is_watched:
                _report_oom(self, size)
            raise
        if size and self.__is_watched:
            block = pointer.mem
            block._tidemark_lease = _lease_block(
                _heaps[block.device_id], block.ptr, int(size), block.size, _current_stream().ptr
            )
        return pointer


def _report_oom(pool: MemoryPool, size: int) -> None:
    """The program must get CuPy's own error, whatever goes wrong here."""
    with contextlib.suppress(Exception):
        device = cupy.cuda.runtime.getDevice()
        free, capacity = cupy.cuda.runtime.memGetInfo()
        ceiling = pool.get_limit() or capacity
        _refused(_heaps[device], _FRAMEWORK, device, int(size), free, ceiling, _LIMIT_SETTING)
        holders.search(holders.Occasion.OOM)


def start() -> None:
    """CuPy has just been imported, so nothing has the default pool yet, and that has no memory."""
    if getattr(cupy.cuda.get_allocator(), "__self__", None) is not cupy.get_default_memory_pool():
        return  # Tidemark is the allocator, or something else that has come first.
    if not _memory.PooledMemory.__dictoffset__:
        raise RuntimeError(f"CuPy {cupy.__version__} is too old")
    cupy.cuda.MemoryPool = _memory.MemoryPool = MemoryPool
    cupy._default_memory_pool = MemoryPool()
    cupy.cuda.set_allocator(cupy._default_memory_pool.malloc)
