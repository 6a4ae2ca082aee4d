"""Prints what a program can observe of PyTorch's allocator, which must be the same on Tidemark's.

Each line is a name and some JSON. No observation depends on a segment's size, or on an address but for its reuse.
"""

import contextlib
import ctypes
import gc
import json
import pickle
import random
import re
import sys
import threading
import traceback

import torch
from torch.cuda import memory

MIB = 1 << 20
BLOCK_FIGURES = ("allocation", "allocated_bytes", "active", "active_bytes", "requested_bytes")
driver = ctypes.CDLL("libcuda.so.1")


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def figures(*prefixes):
    return {key: value for key, value in memory.memory_stats().items() if key.split(".")[0] in prefixes}


def error_of(call, *arguments):
    """Its class and first line, without the numbers."""
    try:
        call(*arguments)
    except (RuntimeError, ValueError) as error:
        return type(error).__name__, re.sub(r"0x\w+|[\d.]+ (bytes|.iB)", "N", str(error).splitlines()[0])
    return None


def drop_while_in_use_elsewhere(size):
    """Returns the address of a block that stays pending until the next synchronisation."""
    tensor, user = block(size), torch.cuda.Stream()
    with torch.cuda.stream(user):
        torch.cuda._sleep(500_000_000)
    tensor.record_stream(user)
    return tensor.data_ptr()


@contextlib.contextmanager
def history(*arguments, **options):
    memory._record_memory_history(*arguments, stacks="python", **options)
    yield
    memory._record_memory_history(None)


def trace():
    return memory._snapshot()["device_traces"][0]


@contextlib.contextmanager
def room_for(size):
    memory.set_per_process_memory_fraction((memory.memory_reserved() + size + 1) / memory.mem_get_info()[1])
    yield
    memory.set_per_process_memory_fraction(1.0)


def observe_figures_of_a_random_program():
    choices, live, seen = random.Random(0), [], []
    for step in range(3000):
        if len(live) > choices.randrange(40):
            live.pop(choices.randrange(len(live)))
        else:
            live.append(block(choices.choice([choices.randint(1, MIB), choices.randint(1, 8) * 2 * MIB])))
        if step % 500 == 499:
            seen.append(figures(*BLOCK_FIGURES))
            del seen[-1]["allocation.all.peak"], seen[-1]["active.all.peak"]
            memory.reset_peak_memory_stats()
    return seen


def observe_figures_around_a_pending_block():
    block(40 * MIB), block(1)
    memory.reset_peak_memory_stats()
    drop_while_in_use_elsewhere(10 * MIB - 1)
    block(4 * MIB)
    pending = figures(*BLOCK_FIGURES)
    states = sorted(each["state"] for segment in memory.memory_snapshot() for each in segment["blocks"])
    torch.cuda.synchronize()
    block(1)
    return pending, [state for state in states if state != "inactive"], figures(*BLOCK_FIGURES)


def observe_reuse_after_record_stream():
    address = drop_while_in_use_elsewhere(16)
    early = block(16)
    torch.cuda.synchronize()
    return early.data_ptr() == address, block(16).data_ptr() == address


def observe_counts_of_events():
    block(8 * MIB)
    memory.empty_cache()
    error_of(block, 1 << 40)
    counts = figures("num_ooms", "num_alloc_retries", "num_device_alloc", "num_device_free")
    before = memory.memory_stats()["num_sync_all_streams"]
    memory.empty_cache()
    return counts, memory.memory_stats()["num_sync_all_streams"] - before, memory.memory_reserved()


def observe_messages_of_ooms():
    def refusal(size):
        kind, message = error_of(block, size)
        return kind, re.sub(r"[^.]* has N memory in use\.|(?<=unallocated\.).*", "", message)

    with room_for(100 * MIB):
        limited = refusal(200 * MIB)
    return limited, refusal(800_000_000 << 30), refusal(1 << 61)


def observe_a_limit_that_is_filled_to_the_byte():
    with room_for(120 * MIB):
        kept = [block(40 * MIB) for _ in range(3)]
        is_refused = error_of(block, 40 * MIB) is not None
        del kept
        return is_refused, block(120 * MIB).fill_(1)[-1].item()


def observe_fractions():
    seen = []
    for fraction in (0.0, 0.123, 0.5, 1.0):
        memory.set_per_process_memory_fraction(fraction)
        seen.append(memory.get_per_process_memory_fraction())
    return seen


def observe_raw_blocks():
    side = torch.cuda.Stream()
    addresses = memory.caching_allocator_alloc(1), memory.caching_allocator_alloc(1000, 0, side)
    allocated = memory.memory_allocated()
    inside = error_of(memory.caching_allocator_delete, addresses[1] + 512)
    for address in addresses:
        memory.caching_allocator_delete(address)
    return allocated, inside, error_of(memory.caching_allocator_delete, addresses[0]), memory.memory_allocated()


def observe_stacks_at_each_level_of_history():
    def allocate():
        return block(48)

    def free(tensors):
        tensors.clear()

    seen = {}
    for context in ("state", "alloc", "all", None):
        with history(context=context):
            free([allocate()])
            memory.empty_cache()
            seen[str(context)] = [
                [name for name in ("allocate", "free", "empty_cache") if name in {each["name"] for each in frames}]
                for event in trace()
                for frames in [event.get("frames", [])]
            ]
    return seen


def observe_metadata_in_history():
    if not hasattr(memory, "_set_memory_metadata"):
        return None
    with history():
        memory._set_memory_metadata("loading")
        block(48)
        memory.empty_cache()
        memory._set_memory_metadata("")
        return [event["user_metadata"] for event in trace()]


def observe_history_of_a_pending_block():
    with history():
        drop_while_in_use_elsewhere(1000)
        kept = [block(2000)]
        torch.cuda.synchronize()
        kept.append(block(3000))
        return [(event["action"], event["size"]) for event in trace() if not event["action"].startswith("segment")]


def observe_a_snapshot_from_cpp():
    class String(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("capacity", ctypes.c_size_t * 2))

    take = ctypes.CDLL("libtorch_cuda.so")._ZN5torch4cuda24_memory_snapshot_pickledB5cxx11Ev
    take.restype = String
    with history():
        kept = block(311 * 411)
        pickled = take()
    snapshot = pickle.loads(ctypes.string_at(pickled.data, pickled.size))
    blocks = [each for segment in snapshot["segments"] for each in segment["blocks"] if each["state"] != "inactive"]
    last = snapshot["device_traces"][0][-1]
    return [each["requested_size"] for each in blocks], last["action"], last["addr"] == kept.data_ptr()


def observe_the_profilers_events():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        block(1000), block(4 * MIB)
    return [event.nbytes() for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]


def observe_pools_beside_other_threads():
    pool, kept = torch.cuda.MemPool(), [block(MIB)]
    with torch.cuda.use_mem_pool(pool):
        block(MIB)
        other = threading.Thread(target=lambda: kept.append(block(MIB)))
        other.start()
        other.join()
    return sorted((each["segment_pool_id"] == pool.id, each["active_size"]) for each in memory.memory_snapshot())


def observe_a_pool_for_ooms_at_the_limit():
    private, spare = torch.cuda.MemPool(), torch.cuda.MemPool(use_on_oom=True)
    with room_for(80 * MIB), history():
        with torch.cuda.use_mem_pool(private):
            block(40 * MIB)
        with torch.cuda.use_mem_pool(spare):
            address = block(40 * MIB).data_ptr()
        kept = block(30 * MIB)
        refusal, _ = error_of(block, 30 * MIB)
        ooms = [event["size"] for event in trace() if event["action"] == "oom"]
        return kept.data_ptr() == address, refusal, ooms, figures("num_ooms")


def observe_figures_around_a_graph():
    def current():
        counted = figures("reserved_bytes", *BLOCK_FIGURES)
        return {key: value for key, value in counted.items() if key.endswith("current")}

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        inputs = torch.ones(1000, device="cuda")
    with torch.cuda.graph(graph, stream=stream):
        outputs = inputs.repeat(5000) + 1
    seen = [current()]
    graph.replay()
    del graph
    memory.empty_cache()
    return *seen, current(), outputs[-1].item()


def observe_an_oom_in_a_capture():
    def capture():
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            torch.ones(1, device="cuda")
            block(1 << 40)

    return error_of(capture)[0], block(1).fill_(1).item()


def observe_addresses_of_a_loop_beside_a_graph():
    """Graph trees record again whenever a static input has moved, and in the end give up."""

    def generate():
        prompt = [block(size) for size in (8, 256, 8, 4096)]
        cache = [block(size) for size in (8, 8, 8, 50_000, 50_000, 100_000, 3 * MIB, 3 * MIB)]
        del prompt
        for length in range(1, 20):
            block(8), block(length * 256), block(length * 200_000)
        return tuple(each.data_ptr() for each in cache)

    weight, graph = block(8), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        weight.add_(1)
    generate()
    return len({generate() for _ in range(10)})


def call_driver(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


@contextlib.contextmanager
def conditional_node(pool, condition):
    """Captures into the body of an IF node, and moves the pool there and back, as PyTorch itself does from 2.12."""

    def move_pool_to_current_stream():
        torch._C._cuda_endAllocateToPool(0, pool)
        torch._C._cuda_beginAllocateCurrentStreamToPool(0, pool)
        torch._C._cuda_releasePool(0, pool)

    pointer, by, size = ctypes.c_void_p, ctypes.byref, ctypes.c_size_t
    inner = torch.cuda.Stream()
    origin, child = pointer(torch.cuda.current_stream().cuda_stream), pointer(inner.cuda_stream)
    graph, dependencies, count, context, handle, node = pointer(), pointer(), size(), pointer(), pointer(), pointer()
    call_driver("cuStreamGetCaptureInfo_v2", origin, by(size()), None, by(graph), by(dependencies), by(count))
    call_driver("cuCtxGetCurrent", by(context))
    call_driver("cuGraphConditionalHandleCreate", by(handle), graph, context, condition, 1)
    # CUgraphNodeParams for one body that runs if the handle is set. The driver fills in where the body is.
    parameters = (ctypes.c_uint64 * 32)(13, 0, handle.value, 1 << 32, 0, context.value)
    call_driver("cuGraphAddNode", by(node), graph, dependencies, count, parameters)
    call_driver("cuStreamUpdateCaptureDependencies", origin, by(node), size(1), 1)
    with torch.cuda.stream(inner):
        move_pool_to_current_stream()
        call_driver("cuStreamBeginCaptureToGraph", child, pointer.from_address(parameters[4]), None, None, size(0), 0)
        yield
        call_driver("cuStreamEndCapture", child, by(pointer()))
    move_pool_to_current_stream()


def observe_conditional_nodes():
    total, pool, graph = torch.zeros(MIB, device="cuda"), torch.cuda.graph_pool_handle(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        for condition, amount in ((1, 10), (0, 100)):
            with conditional_node(pool, condition):
                total += torch.full_like(total, amount)
        result = total + 1
    memory.empty_cache()
    for _ in range(3):
        graph.replay()
    return result.unique().tolist(), sum(each["total_size"] for each in memory.memory_snapshot(pool))


def observe_storages_that_shrink_and_are_shared():
    tensor = torch.ones(MIB, device="cuda")
    lazy, exported = tensor._lazy_clone(), torch.from_dlpack(torch.ones(100, device="cuda"))
    seen = [memory.memory_allocated()]
    lazy.add_(1)
    seen.append(memory.memory_allocated())
    tensor.untyped_storage().resize_(0)
    return *seen, memory.memory_allocated(), lazy[0].item(), exported.sum().item()


def observe_reuse_of_pinned_blocks():
    def is_reused(is_copied):
        source = torch.ones(8).pin_memory()
        address = source.data_ptr()
        if is_copied:
            torch.cuda._sleep(500_000_000)
            source.to("cuda", non_blocking=True)
        del source
        return torch.ones(8).pin_memory().data_ptr() == address

    seen = [is_reused(False), is_reused(True)]
    for is_copied in (False, True):
        with torch.cuda.graph(torch.cuda.CUDAGraph(), capture_error_mode="thread_local"):
            block(1).fill_(1)
            seen.append(is_reused(is_copied))
    return seen


def observe_rounding_to_divisions_of_powers_of_two():
    seen = []
    for setting in ("4", "[1:2,64:8,>:1]", None):
        memory._set_allocator_settings(f"roundup_power2_divisions:{setting}" if setting else "")
        for size in (1200, 9000, 700_000, 42 * MIB, 64 * MIB, 150 * MIB):
            memory.empty_cache()
            kept = block(size)
            stats = memory.memory_stats()
            seen.append([stats[f"{figure}_bytes.all.current"] for figure in ("allocated", "requested")])
            del kept
    return seen


def observe_figures_of_a_few_small_pinned_tensors():
    torch._C._host_emptyCache()
    torch.cuda.reset_accumulated_host_memory_stats()
    kept = [torch.empty(size, dtype=torch.uint8, pin_memory=True) for size in (100, 3000, 100_000)]
    stats = torch.cuda.host_memory_stats()
    return len(kept), {key: value for key, value in stats.items() if key.endswith((".allocated", "_alloc"))}


def observe_segments_of_small_blocks_beside_a_pool():
    pool, first = torch.cuda.MemPool(), block(MIB)
    with torch.cuda.use_mem_pool(pool):
        block(MIB)
    kept = first, block(MIB)
    return len(kept), sorted(segment["active_size"] for segment in memory.memory_snapshot())


def start_afresh():
    gc.collect()
    torch.cuda.synchronize()
    memory._record_memory_history(None)
    memory.set_per_process_memory_fraction(1.0)
    memory.empty_cache()
    memory.reset_peak_memory_stats()
    memory.reset_accumulated_memory_stats()


if __name__ == "__main__":
    torch.cuda._sleep(1)
    for name, observe in list(globals().items()):
        if name.startswith("observe_"):
            start_afresh()
            try:
                print(name.removeprefix("observe_"), json.dumps(observe()), flush=True)
            except Exception:
                traceback.print_exc(file=sys.stdout)
