"""Samples how much of its pool JAX is using, and for which lines' arrays.

XLA reports only totals. They are read after a dispatch, on a timer and at exit, and shared out among the stacks that
JAX keeps with its live arrays. Nothing here initialises a backend or waits for the device.
"""

import _thread
import collections
import ctypes
import functools
import importlib
import math
import os
import re
import sys
import time
import traceback
import weakref
from collections.abc import Callable, Iterable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import Any, NamedTuple

from tidemark._watch import program_exit
from tidemark._watch._native import native
from tidemark._watch._notices import say

_FRAMEWORK = b"JAX"
_LIBRARY = b"xla_cuda_plugin"
#: With any other value of XLA_PYTHON_CLIENT_ALLOCATOR, each buffer is a call to the driver, and is seen there.
_POOLING_ALLOCATORS = ("default", "bfc")

_TIMER_SECONDS = 0.05
#: Sampling may take this share of the time, and this much at the start, so that a short program is seen in detail.
_SHARE_OF_TIME = 0.01
_ALLOWANCE_SECONDS = 0.05

_REFUSED_SIZE = re.compile(
    r"RESOURCE_EXHAUSTED.*?allocat\w+ (?:request for )?([\d.]+) ?([KMGT]?)i?(?:B|bytes)", re.DOTALL
)


class _Share(ctypes.Structure):
    _fields_ = (("owner", c_uint32), ("bytes", c_size_t), ("new_bytes", c_size_t))


_add_library = ctypes.PYFUNCTYPE(None, c_char_p)(("tidemark_cache_add_library", native))
_open = ctypes.PYFUNCTYPE(c_void_p, c_char_p, c_char_p, c_int)(("tidemark_sampled_open", native))
_update = ctypes.PYFUNCTYPE(None, c_void_p, c_size_t, c_size_t, c_size_t, c_void_p, c_size_t, c_bool)(
    ("tidemark_sampled_update", native)
)
_refused = ctypes.PYFUNCTYPE(None, c_void_p, c_size_t, c_uint32, c_char_p)(("tidemark_sampled_refused", native))
_extend_stack = ctypes.PYFUNCTYPE(c_uint32, c_uint32, c_char_p, c_char_p, c_uint32)(
    ("tidemark_sampled_extend_stack", native)
)


def _provenance_of(frames: Iterable[tuple[str, str, int]]) -> int:
    """Takes the file, function and line of each frame, the outermost first."""
    provenance = 0
    for file, function, line in frames:
        provenance = _extend_stack(provenance, os.fsencode(file), function.encode(errors="replace"), max(line, 0))
    return provenance


@functools.lru_cache(maxsize=4096)
def _owner_of(stack: Any) -> int:  # noqa: ANN401
    return _provenance_of((frame.file_name, frame.function_name, frame.line_num) for frame in reversed(stack.frames))


class _Array(NamedTuple):
    """What does not change about an array. Keeping its weak reference keeps that reference's id its own."""

    reference: weakref.ref[Any]
    owner: int = 0
    bytes_on_each: int = 0
    devices: Iterable[object] = ()


def _describe(reference: weakref.ref[Any]) -> _Array:
    array = reference()
    if array is None or array.traceback is None or array.sharding.memory_kind not in (None, "device"):
        return _Array(reference)
    size = math.prod(array.sharding.shard_shape(array.shape)) * array.dtype.itemsize
    return _Array(reference, _owner_of(array.traceback), size, array.sharding.addressable_devices)


class _Sampler:
    """Samples the devices of one backend, from any thread."""

    def __init__(self, backend: Any) -> None:  # noqa: ANN401
        # The program may drop a backend to get its memory back, so the devices are looked up for each sample.
        self._backend = weakref.ref(backend) if type(backend).__weakrefoffset__ else lambda: backend
        self._process = os.getpid()
        self._arrays: dict[int, _Array] = {}
        self._due = time.monotonic() - _ALLOWANCE_SECONDS / _SHARE_OF_TIME
        self._sampling = _thread.allocate_lock()
        self._is_over = False

    def after_dispatch(self, *_: object) -> None:
        if time.monotonic() >= self._due:
            self._sample_unless_busy(is_programs_thread=True)

    def run_timer(self) -> None:
        while not self._is_over:
            time.sleep(_TIMER_SECONDS)
            if time.monotonic() >= self._due:
                self._sample_unless_busy(is_programs_thread=False)

    def finish(self) -> None:
        """Keeps the lock for good: a thread that is inside XLA as the interpreter ends would abort the process."""
        if os.getpid() == self._process and self._sampling.acquire(timeout=5):
            self._sample(is_programs_thread=False)
            self._is_over = True
            self._report_fatal_oom()

    def _sample_unless_busy(self, *, is_programs_thread: bool) -> None:
        if os.getpid() != self._process or not self._sampling.acquire(blocking=False):
            return
        try:
            began = time.thread_time()
            self._sample(is_programs_thread=is_programs_thread)
            earliest = time.monotonic() - _ALLOWANCE_SECONDS / _SHARE_OF_TIME
            self._due = max(self._due, earliest) + (time.thread_time() - began) / _SHARE_OF_TIME
        finally:
            self._sampling.release()

    def _sample(self, *, is_programs_thread: bool) -> None:
        backend = self._backend()
        if backend is None or self._is_over:
            return
        try:
            shares = self._bytes_by_owner(backend)
            for device in backend.local_devices():
                if stats := device.memory_stats():
                    owners = [_Share(owner, *sizes) for owner, sizes in sorted(shares[device].items())]
                    figures = (stats.get(name) or 0 for name in ("bytes_in_use", "peak_bytes_in_use", "pool_bytes"))
                    cache = _cache_on(device.local_hardware_id)
                    _update(cache, *figures, (_Share * len(owners))(*owners), len(owners), is_programs_thread)
        except RecursionError:
            pass  # The program is near the limit, and the next sample will do.
        except Exception as error:
            self._is_over = True
            say(f"JAX's pool is no longer sampled: {error}")

    def _bytes_by_owner(self, backend: Any) -> dict[object, dict[int, list[int]]]:  # noqa: ANN401
        """Each device's bytes by owner, and the new ones among them. No array is kept beyond the program's last use."""
        known = self._arrays
        references = list(map(weakref.ref, backend.live_arrays()))
        self._arrays = {id(one): known.get(id(one)) or _describe(one) for one in references}
        shares: dict[object, dict[int, list[int]]] = collections.defaultdict(dict)
        for key, (_, owner, size, devices) in self._arrays.items():
            for device in devices:
                sizes = shares[device].setdefault(owner, [0, 0])
                sizes[0] += size
                sizes[1] += 0 if key in known else size
        return shares

    def _report_fatal_oom(self) -> None:
        """XLA tells nobody but the program, so only a refusal that has ended the program is known."""
        error, backend = getattr(sys, "last_value", None), self._backend()
        if error is None or backend is None or not (found := _REFUSED_SIZE.search(str(error))):
            return
        size = round(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))
        frames = traceback.walk_tb(error.__traceback__)
        provenance = _provenance_of((frame.f_code.co_filename, frame.f_code.co_name, line) for frame, line in frames)
        fullest = max(backend.local_devices(), key=lambda device: (device.memory_stats() or {}).get("bytes_in_use", 0))
        # The program may have wrapped XLA's message in one of its own, with its data.
        explanation = f"JAX could not allocate {found[1]} {found[2]}{'iB' if found[2] else 'bytes'}"
        _refused(_cache_on(fullest.local_hardware_id), size, provenance, explanation.encode())


@functools.cache
def _cache_on(device: int) -> int:
    cache: int | None = _open(_FRAMEWORK, _LIBRARY, device)
    if cache is None:
        raise MemoryError
    return cache


def _sample_after_dispatches(hook: Callable[..., None]) -> None:
    """JAX has one such hook, for jax_debug_nans, which keeps or takes it. The timer is then all that there is."""
    state = getattr(sys.modules.get("jax._src.api"), "_post_hook_state", None)
    if state is not None and (state.get_global() is None or getattr(state.get_global(), "__module__", "") == __name__):
        state.set_global(hook)


def _watch(backend: object) -> None:
    try:
        sampler = _Sampler(backend)
        program_exit.last_calls.append(sampler.finish)
        _sample_after_dispatches(sampler.after_dispatch)
        # The threading module would list it among the program's own.
        _thread.start_new_thread(sampler.run_timer, ())
    except Exception as error:
        say(f"JAX's pool is not sampled: {error}")


def start() -> None:
    """Waits for JAX to initialise CUDA. Programs choose the allocator after the import, so it is not known before."""
    bridge: Any = importlib.import_module("jax._src.xla_bridge")
    initialise = bridge._init_backend

    @functools.wraps(initialise)
    def initialise_and_watch(platform: str) -> object:
        allocator = os.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "default").lower()
        if platform != "cuda" or allocator not in _POOLING_ALLOCATORS:
            return initialise(platform)
        _add_library(_LIBRARY)
        backend = initialise(platform)
        _watch(backend)
        return backend

    bridge._init_backend = initialise_and_watch
