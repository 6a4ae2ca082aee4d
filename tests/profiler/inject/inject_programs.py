"""Ordinary programs for the ledger to watch. Each prints, as JSON, its result and what it saw of itself."""

import ctypes
import json
import os
import sys

from inject_support import MIB, Scrape


def our_figure(*libraries):
    """What the ledger has for those libraries on the device, if it is watching."""
    if "CUDA_INJECTION64_PATH" not in os.environ:
        return None
    metrics = Scrape()
    return sum(metrics.sum("library_bytes", kind="device", library=library) or 0 for library in libraries)


def torch_steps():
    import torch

    torch.manual_seed(1)
    layers = [torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1024)]
    model = torch.nn.Sequential(*layers).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    batch = torch.randn(2048, 1024, device="cuda")

    def step():
        optimiser.zero_grad()
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        optimiser.step()
        return loss.item()

    return torch, step


def pytorch():
    torch, step = torch_steps()
    figures = []

    def compare():
        torch.cuda.synchronize()
        figures.append((torch.cuda.memory_reserved(), our_figure("libc10_cuda")))

    large = torch.empty(300 * MIB, dtype=torch.uint8, device="cuda")
    compare()
    del large
    compare()
    torch.cuda.empty_cache()
    compare()
    losses = [step() for _ in range(50)]
    compare()
    return {"result": losses, "figures": figures}


def pytorch_with_faults():
    torch, step = torch_steps()
    pageable = torch.ones(MIB)
    history = globals()["history"] = []
    step()
    for _ in range(40):
        with torch.cuda.nvtx.range("load"):
            pageable.cuda()
        step()
        with torch.cuda.nvtx.range("history"):
            history.append(torch.empty(128 * MIB, dtype=torch.uint8, device="cuda"))
    return {}


def pytorch_with_a_large_tensor():
    torch, step = torch_steps()
    large = torch.empty(2048 * MIB, dtype=torch.uint8, device="cuda")
    step()
    return {"installed": sys.modules["tidemark.torch"].is_installed(), "bytes": large.numel()}


def cupy():
    import cupy as cp

    values = cp.arange(4 * MIB, dtype=cp.float32).reshape(2048, 2048) / MIB
    result = float((values @ values).sum())
    return {"result": result, "figures": [(cp.get_default_memory_pool().total_bytes(), our_figure("cupy_backends"))]}


def jax():
    import jax.numpy as jnp

    values = jnp.arange(4 * MIB, dtype=jnp.int32)
    result = int((values % 7).sum())
    return {"result": result, "figures": [(values.device.memory_stats()["pool_bytes"], our_figure("xla_cuda_plugin"))]}


def cupti_taken():
    import torch

    callback = ctypes.CFUNCTYPE(None)(lambda: None)
    assert ctypes.CDLL("libcupti.so.13").cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), callback, None) == 0
    return {"result": torch.arange(10, device="cuda").sum().item()}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
