"""CuPy, JAX and Numba programs to watch. Each prints, as JSON, its framework's figures beside Tidemark's."""

import json
import sys
import threading

from inject_support import MIB, Scrape

kept = []


def cupy_leaks():
    import cupy

    field = cupy.ones(2 * MIB, dtype=cupy.float32)
    for _ in range(40):
        kept.append(cupy.sin(field + 1))
        kept[-1].get()
    pool, metrics = cupy.get_default_memory_pool(), Scrape()
    return [(pool.total_bytes(), metrics.sum("library_bytes", library="cupy_backends", kind="device"))]


def cupy_uses_its_pools():
    import cupy
    import cupy.cuda.memory_hooks

    pools, figures = [cupy.get_default_memory_pool(), cupy.cuda.MemoryPool()], []

    def compare():
        metrics = Scrape()
        in_use = sum(metrics.sum("memory_bytes", kind="device", state=state) for state in ("requested", "padding"))
        figures.append((sum(pool.used_bytes() for pool in pools), in_use))
        figures.append((sum(pool.total_bytes() for pool in pools), metrics.sum("memory_reserved_bytes", kind="device")))

    arrays = [cupy.empty(size, dtype=cupy.uint8) for size in (0, 1, 1000, 64 * MIB)]
    with cupy.cuda.using_allocator(pools[1].malloc), cupy.cuda.Stream(), cupy.cuda.memory_hooks.LineProfileHook():
        arrays.append(cupy.empty(8 * MIB, dtype=cupy.uint8))
    compare()
    thread = threading.Thread(target=arrays.clear)
    thread.start()
    thread.join()
    arrays.append(cupy.empty(MIB, dtype=cupy.uint8))  # it splits the largest segment
    compare()
    for pool in pools:
        pool.free_all_blocks()
    compare()
    pools[0].set_limit(256 * MIB)
    try:
        cupy.empty(250 * MIB, dtype=cupy.uint8)
    except cupy.cuda.memory.OutOfMemoryError:
        compare()
    return figures


def jax_leaks():
    import jax

    weights = jax.numpy.ones((2048, 2048))
    step = jax.jit(lambda weights: (jax.numpy.tanh(weights + 1), weights * 2))
    for _ in range(40):
        weights, result = step(weights)
        kept.append(result)
    weights.block_until_ready()
    pool_bytes = weights.device.memory_stats()["pool_bytes"]
    return [(pool_bytes, Scrape().sum("library_bytes", library="xla_cuda_plugin", kind="device"))]


def numba_leaks():
    from numba import cuda

    for _ in range(40):
        cuda.device_array(4 * MIB, dtype="uint8")
        kept.append(cuda.device_array(8 * MIB, dtype="uint8"))
    return []


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
