"""PyTorch programs for `tidemark run`. Each prints, as JSON, pairs of PyTorch's own figures and Tidemark's."""

import gc
import json
import os
import re
import sys
import threading
from collections import Counter

import tidemark
import torch

MIB = 1 << 20
pairs = {}


def metric(name, **labels):
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    series = re.findall(rf"^tidemark_{name}\{{(.*)\}} (\S+)$", tidemark.metrics_text(), re.MULTILINE)
    return int(sum(float(value) for has, value in series if all(label in has for label in wanted)))


def our_figures():
    """The metrics add PyTorch's cache to what other libraries have from the driver."""
    states = {
        state: metric("memory_bytes", kind="device", state=state) for state in ("requested", "padding", "pending")
    }
    reserved = metric("library_bytes", kind="device", library="libc10_cuda")
    others = metric("library_bytes", kind="device") - reserved
    return {
        "requested": states["requested"] - others,
        "allocated": states["requested"] - others + states["padding"],
        "pending": states["pending"],
        "reserved": metric("memory_reserved_bytes", kind="device") - others,
        "allocations": metric("cache_hits_total", cache="PyTorch") + metric("cache_misses_total", cache="PyTorch"),
    }


def compare(moment):
    gc.collect()
    stats, sizes, requested = torch.cuda.memory_stats(), Counter(), 0
    for segment in torch.cuda.memory_snapshot():
        for block in segment["blocks"]:
            sizes[block["state"]] += block["size"]
            requested += block["requested_size"] if block["state"] == "active_allocated" else 0
    pending = stats["active_bytes.all.current"] - stats["allocated_bytes.all.current"]
    assert pending or requested == stats["requested_bytes.all.current"]
    theirs = {
        "requested": requested,
        "allocated": sizes["active_allocated"],
        "pending": pending,
        "reserved": stats["reserved_bytes.all.current"],
        "allocations": stats["allocation.all.allocated"],
    }
    pairs[moment] = [theirs, our_figures()]


def empty(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def training():
    first = empty(1000)
    compare("the first tensor")
    layers = [torch.nn.Linear(1000, 3001), torch.nn.ReLU(), torch.nn.Linear(3001, 1000)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(30):
        optimizer.zero_grad()
        model(torch.randn(300 + 97 * (step % 7), 1000, device="cuda")).square().mean().backward()
        optimizer.step()
    compare("after training")
    del first, optimizer
    torch.cuda.empty_cache()
    compare("after emptying the cache")


def streams():
    side = torch.cuda.Stream()
    shared = empty(30 * MIB)
    with torch.cuda.stream(side):
        torch.cuda._sleep(1 << 20)
        own = empty(5 * MIB)
    shared.record_stream(side)
    del shared
    compare("with a pending free")
    assert pairs["with a pending free"][0]["pending"] >= 30 * MIB
    torch.cuda.synchronize()
    own = empty(1)  # noqa: F841 (PyTorch looks at its events when it allocates)
    compare("after it has settled")


def graphs():
    values = torch.ones(MIB, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=torch.cuda.graph_pool_handle()):
        result = (values * 2).repeat(8)
    graph.replay()
    assert result[0].item() == 2
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        pooled = empty(3 * MIB)
    compare("with a graph and a pool")
    del graph, result, pooled, pool
    torch.cuda.empty_cache()
    compare("after they have gone")


def graph_trees():
    """Inductor's graphs restore checkpoints of their pool when a path branches."""
    first, second = (
        torch.compile(each, backend="cudagraphs") for each in (lambda x: x.sin() + 1, lambda x: x.cos() * 2)
    )
    values = torch.ones(MIB, device="cuda")
    for step in range(8):
        torch.compiler.cudagraph_mark_step_begin()
        result = first(values)
        result = second(result) if step % 2 else first(result)
    compare("with graph trees")


def uncached():
    print(empty(100 * MIB).numel())
    sys.exit()


def out_of_memory():
    """Half of each of eight segments is free."""
    torch.cuda.set_per_process_memory_fraction(1050 * MIB / torch.cuda.get_device_properties(0).total_memory)
    segments = [empty(128 * MIB) for _ in range(8)]
    segments.clear()
    halves = [empty(64 * MIB) for _ in range(16)]
    del halves[::2]
    for size in (100 * MIB, 600 * MIB):
        try:
            halves.append(empty(size))
        except torch.OutOfMemoryError:
            compare(f"after an OOM of {size}")


def fork_and_exit():
    kept = [empty(MIB), empty(30 * MIB)]
    if (child := os.fork()) == 0:
        kept.clear()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    compare("after a fork")
    threading.Thread(target=lambda held: threading.Event().wait(), args=[kept], daemon=True).start()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
    print(json.dumps({"pairs": pairs, "peak": torch.cuda.memory_stats().get("requested_bytes.all.peak")}))
