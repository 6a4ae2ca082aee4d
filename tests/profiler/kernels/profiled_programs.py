"""Programs with a profiler of their own. Each prints, as JSON, what it saw.

Those that call the driver and CUPTI themselves run on the real ones or the fakes, whichever the loader finds.
"""

import ctypes
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

MIB = 1 << 20
DRIVER_API, MEMSET, FORCED, API_EXIT = 1, 2, 1, 1
MEM_ALLOC, MEM_FREE = 243, 245
MEMSET_CALLS = (249, 3)  # in the real CUPTI, and in the fake
CONTEXT_QUERIES = {16, 304}  # cuCtxGetDevice and cuCtxGetCurrent


def check(status):
    assert status == 0, status


class Driver:
    def __init__(self):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        check(self.cuda.cuInit(0))
        self.context = c_void_p()
        check(self.cuda.cuDevicePrimaryCtxRetain(byref(self.context), 0))
        check(self.cuda.cuCtxSetCurrent(self.context))
        self.scratch = self.allocate(MIB)

    def allocate(self, size):
        address = c_uint64()
        check(self.cuda.cuMemAlloc_v2(byref(address), c_size_t(size)))
        return address

    def free(self, address):
        check(self.cuda.cuMemFree_v2(address))

    def clear(self, size):
        check(self.cuda.cuMemsetD8_v2(self.scratch, 0, c_size_t(size)))
        check(self.cuda.cuCtxSynchronize())


class SubscriberParameters(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("name", c_char_p), ("holder", c_char_p), ("room", c_size_t), ("several", c_uint64)]


class Profiler:
    """It looks CUPTI's functions up at once, as bindings do, and so perhaps before CUDA starts."""

    def __init__(self, path=None):
        self.cupti = ctypes.CDLL(path or os.environ["PROFILERS_CUPTI"])
        for name in ("Subscribe", "Unsubscribe", "EnableCallback", "Finalize", "ActivityEnable", "GetTimestamp"):
            getattr(self.cupti, "cupti" + name)
        self.handle = c_void_p()
        self.calls, self.records, self.buffers = [], [], []
        self.on_exit = None
        self.callback = CFUNCTYPE(None, c_void_p, c_uint32, c_uint32, POINTER(c_uint32))(self.note_call)
        self.lend = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))(self.lend_buffer)
        self.take = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(self.take_buffer)
        self.clock = CFUNCTYPE(c_uint64)(lambda: 3 * time.monotonic_ns())

    @classmethod
    def with_own_copy(cls):
        with tempfile.TemporaryDirectory() as folder:
            return cls(shutil.copy(os.environ["PROFILERS_CUPTI"], Path(folder) / "libown_cupti.so"))

    def note_call(self, _data, _domain, call, site):
        # The ledger asks for the context of a call, and reads the device's figures on a thread of its own.
        if call in CONTEXT_QUERIES or threading.get_ident() != threading.main_thread().ident:
            return
        self.calls.append([call, site[0]])
        if self.on_exit and site[0] == API_EXIT:
            self.on_exit()

    def lend_buffer(self, buffer, size, most):
        self.buffers.append(ctypes.create_string_buffer(1 << 16))
        buffer[0], size[0], most[0] = ctypes.addressof(self.buffers[-1]), 1 << 16, 0

    def take_buffer(self, _context, _stream, buffer, _size, filled):
        record = c_void_p()
        while self.cupti.cuptiActivityGetNextRecord(c_void_p(buffer), c_size_t(filled), byref(record)) == 0:
            self.records.append((c_uint64 * 3).from_address(record.value + 8)[:])  # bytes, start and end

    def subscribe(self):
        return self.cupti.cuptiSubscribe(byref(self.handle), self.callback, None)

    def subscribe_beside_others(self):
        parameters = SubscriberParameters(ctypes.sizeof(SubscriberParameters), several=1)
        return self.cupti.cuptiSubscribe_v2(byref(self.handle), self.callback, None, byref(parameters))

    def enable(self, call, on=1):
        check(self.cupti.cuptiEnableCallback(on, self.handle, DRIVER_API, call))

    def is_enabled(self, call):
        on = c_uint32()
        check(self.cupti.cuptiGetCallbackState(byref(on), self.handle, DRIVER_API, call))
        return on.value

    def register(self):
        check(self.cupti.cuptiActivityRegisterCallbacks(self.lend, self.take))

    def now(self):
        moment = c_uint64()
        check(self.cupti.cuptiGetTimestamp(byref(moment)))
        return moment.value

    def trace(self, driver, *sizes):
        """The size of each memset that was seen, and whether its times were on the profiler's clock."""
        self.records, begin = [], self.now()
        check(self.cupti.cuptiActivityEnable(MEMSET))
        for size in sizes:
            driver.clear(size)
        check(self.cupti.cuptiActivityDisable(MEMSET))
        check(self.cupti.cuptiActivityFlushAll(FORCED))
        slack = 10_000_000
        return [[size, begin - slack < start <= end < self.now() + slack] for size, start, end in self.records]


def pause():
    """For long enough that a tracer which has given way can take over again."""
    time.sleep(0.6)


def callbacks():
    profiler, second = Profiler(), Profiler()
    driver = Driver()
    seen = []
    for _ in range(2):
        check(profiler.subscribe())
        profiler.calls = []
        profiler.enable(MEM_FREE)
        seen.append([second.subscribe(), profiler.is_enabled(MEM_FREE), profiler.is_enabled(MEM_ALLOC)])
        driver.free(driver.allocate(2 * MIB))
        profiler.enable(MEM_FREE, 0)
        driver.free(driver.allocate(2 * MIB))
        for on in (1, 0):
            check(profiler.cupti.cuptiEnableDomain(on, profiler.handle, DRIVER_API))
            driver.free(driver.allocate(2 * MIB))
        profiler.enable(MEM_ALLOC)
        check(profiler.cupti.cuptiUnsubscribe(profiler.handle))
        driver.allocate(4 * MIB)
        seen.append(profiler.calls)
    return seen


def one_callback_after_a_domain():
    """The callback is one that Tidemark's tracer has had on throughout."""
    profiler = Profiler()
    driver = Driver()
    check(profiler.subscribe())
    for on in (1, 0):
        check(profiler.cupti.cuptiEnableDomain(on, profiler.handle, DRIVER_API))
    for call in MEMSET_CALLS:
        profiler.enable(call)
    driver.clear(1)
    return [site for _, site in profiler.calls]


def activity():
    """It registers its callbacks once, and its own clock only for the last session."""
    profiler = Profiler()
    driver = Driver()
    driver.clear(1)
    profiler.register()
    seen = []
    for session in range(3):
        if session == 2:
            check(profiler.cupti.cuptiActivityRegisterTimestampCallback(profiler.clock))
        seen.append(profiler.trace(driver, 1024, 2048))
        pause()
        driver.clear(1)
    return [*seen, profiler.trace(driver, 4096)]


def teardown():
    """As Kineto does with TEARDOWN_CUPTI=1, it shuts CUPTI down in a callback after each session."""
    profiler = Profiler()
    driver = Driver()

    def shut_down():
        profiler.on_exit = None
        seen.append([profiler.cupti.cuptiUnsubscribe(profiler.handle), profiler.cupti.cuptiFinalize()])

    seen = []
    for _ in range(2):
        check(profiler.subscribe())
        profiler.register()
        seen.append(profiler.trace(driver, 1024))
        profiler.enable(MEM_ALLOC)
        profiler.on_exit = shut_down
        block = driver.allocate(2 * MIB)
        driver.allocate(4 * MIB)
        driver.free(block)
        pause()
        driver.clear(1)
    return seen


def tracing_before_cuda_starts():
    profiler = Profiler()
    ctypes.CDLL("libcuda.so.1")
    profiler.register()
    check(profiler.cupti.cuptiActivityEnable(MEMSET))
    driver = Driver()
    driver.clear(1024)
    check(profiler.cupti.cuptiActivityFlushAll(FORCED))
    check(profiler.cupti.cuptiActivityDisable(MEMSET))
    return [size for size, _, _ in profiler.records]


def subscribed_before_cuda_starts():
    profiler = Profiler()
    ctypes.CDLL("libcuda.so.1")
    check(profiler.subscribe())
    profiler.enable(MEM_ALLOC)
    Driver()
    return profiler.calls


def allowing_others():
    profiler = Profiler()
    driver = Driver()
    for _ in range(2):
        check(profiler.subscribe_beside_others())
        profiler.enable(MEM_FREE)
        driver.free(driver.allocate(2 * MIB))
        check(profiler.cupti.cuptiUnsubscribe(profiler.handle))
    return profiler.calls


def allowing_others_before_cuda_starts():
    first, second = Profiler(), Profiler()
    ctypes.CDLL("libcuda.so.1")
    check(first.subscribe_beside_others())
    driver = Driver()
    check(second.subscribe_beside_others())
    first.enable(MEM_FREE)
    second.enable(MEM_FREE)
    driver.free(driver.allocate(2 * MIB))
    return first.calls + second.calls


def own_copy():
    """Its blocks come as steadily as a leak's, and are freed once its copy has started. A thread works throughout."""
    on_tidemarks_copy = Profiler()
    driver = Driver()
    blocks = []
    for _ in range(32):
        blocks.append(driver.allocate(2 * MIB))
        time.sleep(0.02)
    started = threading.Event()

    def keep_calling():
        check(driver.cuda.cuCtxSetCurrent(driver.context))
        while not started.wait(0.0001):
            driver.clear(1)

    thread = threading.Thread(target=keep_calling)
    thread.start()
    profiler = Profiler.with_own_copy()
    status = profiler.subscribe()
    started.set()
    thread.join()
    check(status)
    profiler.enable(MEM_FREE)
    for block in blocks:
        driver.free(block)
    profiler.register()
    return [on_tidemarks_copy.subscribe(), len(profiler.calls), profiler.trace(driver, 1024)]


def two_copies():
    """Once one copy has been used, the driver refuses the other."""
    first = Profiler()
    driver = Driver()
    check(first.subscribe())
    check(first.cupti.cuptiUnsubscribe(first.handle))
    status = Profiler.with_own_copy().subscribe()
    driver.allocate(MIB)
    return status


def pytorch():
    """A session before its first tensor, two later ones, and one with a schedule."""
    import torch
    from torch.profiler import ProfilerActivity, profile, schedule

    seen = []

    def note(session):
        events = [event for event in session.events() if event.device_type == torch.autograd.DeviceType.CUDA]
        sines = [event for event in events if "sin" in event.name]
        names = Counter(event.name for event in session.events())
        seen.append([len(sines), names["cudaLaunchKernel"], all(0 < event.device_time < 1e4 for event in sines)])

    def work():
        values = torch.ones(MIB, device="cuda")
        for _ in range(20):
            values.sin_()
        torch.cuda.synchronize()

    def between_sessions():
        block = torch.empty(256 * MIB, dtype=torch.uint8, device="cuda")
        for _ in range(2):  # a teardown comes with a call of the first round
            pause()
            block.bitwise_not_()
        del block
        torch.cuda.empty_cache()
        pause()

    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    for _ in range(3):
        with profile(activities=activities) as session:
            work()
        note(session)
        between_sessions()
    plan = schedule(wait=1, warmup=1, active=2, repeat=2)
    with profile(activities=activities, schedule=plan, on_trace_ready=note) as session:
        for _ in range(8):
            work()
            time.sleep(0.2)
            session.step()
    between_sessions()
    torch.empty(1024 * MIB, dtype=torch.uint8, device="cuda")
    return seen


def pytorch_linked_with_tidemark():
    import tidemark
    import torch  # noqa: F401 (before the Profiler, so that both use its CUPTI)

    with tidemark.Profiler(kernels=True):
        return pytorch()


def jax():
    import jax
    import jax.numpy as jnp

    sine = jax.jit(jnp.sin)
    values = sine(jnp.ones(MIB)).block_until_ready()
    seen = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                for _ in range(20):
                    sine(values).block_until_ready()
            data = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
        lines = [line for plane in data.planes if "GPU" in plane.name for line in plane.lines]
        seen.append(Counter(event.name for line in lines for event in line.events))
        pause()
        jnp.cos(values).block_until_ready()
    return seen


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
