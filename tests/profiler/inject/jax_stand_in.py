"""What Tidemark reads of JAX, over a pool that is only a number. `install` makes it the module `jax`."""

import sys
import traceback
import types
import weakref

POOL_BYTES = 4 << 30
_arrays = weakref.WeakValueDictionary()


class Device:
    local_hardware_id = 0
    scratch = peak = 0

    def memory_stats(self):
        in_use = self.scratch + sum(array.shape[0] for array in list(_arrays.values()))
        self.peak = max(self.peak, in_use)
        return {"bytes_in_use": in_use, "peak_bytes_in_use": self.peak, "pool_bytes": POOL_BYTES}


device = Device()


class Backend:
    def local_devices(self):
        return [device]

    def live_arrays(self):
        return list(_arrays.values())


class Traceback:
    def __init__(self, frame):
        self.frames = [
            types.SimpleNamespace(file_name=one.f_code.co_filename, function_name=one.f_code.co_name, line_num=line)
            for one, line in traceback.walk_stack(frame)
        ]


class Array:
    dtype = types.SimpleNamespace(itemsize=1)
    sharding = types.SimpleNamespace(memory_kind="device", shard_shape=tuple, addressable_devices={device})

    def __init__(self, size, stack):
        self.shape, self.traceback = (size,), stack
        _arrays[id(self)] = self


class Hook:
    value = None

    def get_global(self):
        return self.value

    def set_global(self, value):
        self.value = value


backends = {}
bridge = types.SimpleNamespace(_init_backend=lambda platform: Backend())
api = types.SimpleNamespace(_post_hook_state=Hook())


def compute(size, scratch=0, results=1):
    """Dispatches a program that has results of this size, and needs `scratch` more bytes while it runs."""
    if not backends:
        backends["cuda"] = bridge._init_backend("cuda")
    if size > POOL_BYTES:
        raise RuntimeError(f"RESOURCE_EXHAUSTED: Out of memory while trying to allocate {size / (1 << 30):.2f}GiB.")
    stack = Traceback(sys._getframe(1))
    result = [Array(size, stack) for _ in range(results)]
    device.peak = max(device.peak, device.memory_stats()["bytes_in_use"] + scratch)
    if api._post_hook_state.value is not None:
        api._post_hook_state.value(compute, (), {}, result)
    return result


def install():
    sys.modules.update({"jax": sys.modules[__name__], "jax._src.xla_bridge": bridge, "jax._src.api": api})
