"""What runs in each of compare_drop_in.py's processes. Models have random weights, and nothing is downloaded."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any

#: Does one round of work, and returns a number that depends on all its results.
Round = Callable[[], float]

torch: Any = None
_round: Round
_graph_calls: Counter[str] = Counter()


def generate() -> Round:
    """transformers compiles the decode step of a static cache with reduce-overhead."""
    transformers = import_module("transformers")
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16, "num_key_value_heads": 4}
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=1, **sizes)).bfloat16().eval()
    prompt = torch.randint(3, 32000, (1, 32), device="cuda")
    options = {"max_new_tokens": 64, "min_new_tokens": 64, "do_sample": False, "pad_token_id": 0}
    return lambda: float(model.generate(prompt, cache_implementation="static", **options).sum())


def _training(lengths: list[int], mode: str | None = None, after_step: Callable[[], None] = lambda: None) -> Round:
    nn = torch.nn
    layers = [layer for _ in range(4) for layer in (nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024))]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    forward = torch.compile(model, mode=mode) if mode else model

    def train() -> float:
        losses = []
        for length in lengths:
            inputs = torch.randn(length, 1024, device="cuda")
            loss = (forward(inputs) - inputs).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
            after_step()
        return float(sum(losses))

    return train


WORKLOADS: dict[str, Callable[[], Round]] = {
    "static-cache generate()": generate,
    "reduce-overhead step": lambda: _training([2048] * 5, mode="reduce-overhead"),
    "step with empty_cache()": lambda: _training([8192] * 2, after_step=torch.cuda.empty_cache),
    "varying lengths": lambda: _training(random.Random(0).sample(range(256, 8192), 6)),
}


def _count_calls(method: str) -> None:
    """Of a CUDAGraph's."""
    original = getattr(torch.cuda.CUDAGraph, method)

    def counted(*arguments: object, **keywords: object) -> None:
        _graph_calls[method] += 1
        original(*arguments, **keywords)

    setattr(torch.cuda.CUDAGraph, method, counted)


def start(workload: str, on_tidemark: bool, settings: str) -> str:
    """Warms the workload up with these settings for PyTorch's allocator, and returns the device's name."""
    global torch, _round
    torch = import_module("torch")
    torch._C._accelerator_setAllocatorSettings(settings)
    if on_tidemark:
        import_module("tidemark.torch").install()
    torch.manual_seed(0)
    _round = WORKLOADS[workload]()
    for _ in range(2):
        _round()
    _count_calls("capture_end")
    return f"cuda:0, {torch.cuda.get_device_name()}"


def measure() -> dict[str, float]:
    """Every process takes its turn on the same core, as cores differ by more than the allocators do."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    began = time.perf_counter()
    result = _round()
    return {"ms": 1e3 * (time.perf_counter() - began), "result": result}


def finish() -> dict[str, float]:
    """Runs one more round, to count the graphs that it replays."""
    reserved = torch.cuda.max_memory_reserved() >> 20
    _count_calls("replay")
    _round()
    return {"reserved_mib": reserved, "replays": _graph_calls["replay"], "captures": _graph_calls["capture_end"]}
