"""CuPy's memory pool in outline, over the stand-in driver. `install` makes it the module `cupy`."""

import itertools
import sys
import types

CAPACITY = 1 << 30
driver = None
_addresses = itertools.count(1 << 40, CAPACITY)


class OutOfMemoryError(MemoryError):
    pass


class Memory:
    device_id = 0

    def __init__(self, size):
        self.ptr, self.size = next(_addresses) if size <= CAPACITY else 0, size
        driver.allocate(self.ptr, size)
        if not self.ptr:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")

    def __del__(self):
        if self.ptr:
            driver.release(self.ptr)


class PooledMemory:
    def __init__(self, segment, free_list):
        self.ptr, self.size, self.device_id = segment.ptr, segment.size, segment.device_id
        self._give_back = lambda: free_list.append(segment)

    def __del__(self):
        self._give_back()


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


def _malloc(size):
    return MemoryPointer(Memory(size), 0)


class MemoryPool:
    def __init__(self, allocator=None):
        self._allocator, self._free = allocator or _malloc, []

    def malloc(self, size):
        rounded = -(-int(size) // 512) * 512
        if cached := [segment for segment in self._free if segment.size == rounded]:
            self._free.remove(cached[0])
        return MemoryPointer(PooledMemory(cached[0] if cached else self._allocator(rounded).mem, self._free), 0)

    def free_all_blocks(self):
        self._free.clear()

    def get_limit(self):
        return 0


_default_memory_pool = MemoryPool()
cuda = types.SimpleNamespace(
    MemoryPool=MemoryPool,
    allocator=_default_memory_pool.malloc,
    get_allocator=lambda: cuda.allocator,
    get_current_stream=lambda: types.SimpleNamespace(ptr=0),
    memory=types.SimpleNamespace(**globals()),
    runtime=types.SimpleNamespace(getDevice=lambda: 0, memGetInfo=lambda: (CAPACITY // 2, CAPACITY)),
    set_allocator=lambda allocator: setattr(cuda, "allocator", allocator),
)


def get_default_memory_pool():
    return _default_memory_pool


def empty(size):
    return cuda.allocator(size)


def install(guest):
    global driver
    driver = guest
    sys.modules["cupy"] = sys.modules["cupy.cuda.memory"] = sys.modules[__name__]
