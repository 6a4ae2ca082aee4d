"""As much of CuPy 14 as the adapter touches, over a host device, so that its decisions are tested with no GPU."""

import contextlib
import sys
import types

from package_support import new_runtime

runtime = new_runtime(limit="1GiB")
#: The graph launches, and on which handle.
log = []


class BaseStream:
    def __init__(self, ptr, device_id=-1):
        self.ptr, self.device_id, self.capturing = ptr, device_id, False

    def __enter__(self):
        current.append(self)
        return self

    def __exit__(self, *_):
        current.pop()

    def begin_capture(self):
        self.capturing = True

    def end_capture(self):
        self.capturing = False
        return types.SimpleNamespace(launch=lambda stream: log.append(("launch", stream.ptr)))


class Stream(BaseStream):
    def __init__(self, non_blocking=False):
        self._real = runtime.make_stream()
        super().__init__(self._real.native, 0)


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(f"Out of memory allocating {size:,} bytes")


def empty(size):
    return types.SimpleNamespace(data=cuda.allocator(size))


def get_default_memory_pool():
    return types.SimpleNamespace(free_all_blocks=lambda: None, malloc=lambda size: "from CuPy's pool")


current = [BaseStream(0)]
device = 0
cuda = types.SimpleNamespace(
    Device=contextlib.nullcontext,
    MemoryPointer=lambda mem, offset: types.SimpleNamespace(mem=mem, ptr=mem.ptr + offset, device_id=mem.device_id),
    Stream=Stream,
    UnownedMemory=lambda ptr, size, owner, gpu: types.SimpleNamespace(ptr=ptr, _owner=owner, device_id=gpu),
    get_current_stream=lambda gpu=-1: current[-1],
    memory=types.SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=types.SimpleNamespace(getDevice=lambda: device, getDeviceCount=lambda: 1, CUDARuntimeError=RuntimeError),
    stream=types.SimpleNamespace(_BaseStream=BaseStream),
    set_allocator=lambda allocator: setattr(cuda, "allocator", allocator),
)


def on_the_host(device):
    return runtime.device if device == "cuda:0" else device.replace("cuda:", "host:100")


def install():
    sys.modules["cupy"] = sys.modules[__name__]
    import tidemark.cupy

    tidemark.cupy.runtime = lambda device, **options: tidemark.runtime(on_the_host(device), **options)
    tidemark._watch.start = lambda framework: None  # there is no pool of CuPy's own to watch
    tidemark.cupy.install()
