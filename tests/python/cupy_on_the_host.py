"""As much of CuPy 14 as the adapter touches, over a host device, so that its decisions are tested with no GPU."""

import contextlib
import sys
import types

from package_support import new_runtime

runtime = new_runtime(limit="1GiB")
#: What has happened to streams, and to which handle.
log = []


class BaseStream:
    def __init__(self, ptr, device_id=-1):
        self.ptr, self.device_id, self.capturing = ptr, device_id, False

    def __eq__(self, other):
        return self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def __enter__(self):
        current.append(self)
        return self

    def __exit__(self, *_):
        current.pop()

    def is_capturing(self):
        return self.capturing

    def begin_capture(self):
        self.capturing = True

    def end_capture(self):
        self.capturing = False
        return types.SimpleNamespace(launch=lambda stream: log.append(("launch", stream.ptr)))


class Stream(BaseStream):
    def __init__(self, non_blocking=False):
        self._real = runtime.make_stream()
        super().__init__(self._real.native, 0)

    def __del__(self):
        log.append(("destroy", self.ptr))


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(f"Out of memory allocating {size:,} bytes")


def empty(size):
    return types.SimpleNamespace(data=cuda.allocator(size))


def get_default_memory_pool():
    return types.SimpleNamespace(free_all_blocks=lambda: None)


current = [BaseStream(0)]
cuda = types.SimpleNamespace(
    Device=contextlib.nullcontext,
    MemoryPointer=lambda mem, offset: types.SimpleNamespace(mem=mem, ptr=mem.ptr + offset, device_id=mem.device_id),
    Stream=Stream,
    UnownedMemory=lambda ptr, size, owner, device: types.SimpleNamespace(ptr=ptr, _owner=owner, device_id=device),
    get_current_stream=lambda: current[-1],
    memory=types.SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=types.SimpleNamespace(getDevice=lambda: 0, CUDARuntimeError=RuntimeError),
    set_allocator=lambda allocator: setattr(cuda, "allocator", allocator),
)


def install():
    sys.modules["cupy"] = sys.modules[__name__]
    import tidemark.cupy

    tidemark.cupy.runtime = lambda device: runtime
    tidemark.cupy.install()
