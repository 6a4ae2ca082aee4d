"""As much of `torch` as the watcher of its cache uses, over stand_in.cpp. Importing it puts it in PyTorch's place."""

import ctypes
import sys
from pathlib import Path
from types import SimpleNamespace

ALLOC, FREE_REQUESTED, FREE_COMPLETED, SEGMENT_ALLOC = range(4)
OOM = 8

library = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "libtorch_stand_in.so"))
library.trace.argtypes = (ctypes.c_uint32, ctypes.c_int8, ctypes.c_size_t, ctypes.c_size_t)
library.observe_oom.argtypes = (ctypes.c_int64, *[ctypes.c_size_t] * 3)
library.is_tracked.restype = ctypes.c_bool
trace = library.trace

__version__ = "2.11.0+cu130"
version = SimpleNamespace(cuda="13.0")
backend = "native"
reserved = 0
_queued = []


def _initialise():
    for call in _queued:
        call()


cuda = SimpleNamespace(_lazy_call=_queued.append, init=_initialise, get_allocator_backend=lambda: backend)
_C = SimpleNamespace(
    _cuda_getDeviceCount=lambda: 2, _cuda_memoryStats=lambda _: {"reserved_bytes": {"all": {"current": reserved}}}
)
sys.modules["torch"] = sys.modules[__name__]
