"""What runs in each of compare_overflow.py's processes, which `tidemark run --allocator` starts.

Each workload is a generator that does a round of work whenever it is asked, and yields its figures. Only the one that
sleeps knows of Tidemark. Models have random weights, and nothing is downloaded.
"""

import contextlib
import gc
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

Figures = dict[str, float]

BATCH, LENGTH = 4, 2048
GIB = 1 << 30


def _llama(torch: Any) -> Any:  # noqa: ANN401
    """Llama 3.2 1B's layers, with Llama 2's vocabulary."""
    transformers = import_module("transformers")
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_attention_heads": 32, "num_key_value_heads": 8}
    config = transformers.LlamaConfig(num_hidden_layers=16, max_position_embeddings=8192, use_cache=False, **sizes)
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def train(lengths: list[int], idle_gib: float = 0, on_cpu: bool = False) -> Iterator[Figures]:
    """A round is a step, with the next of the lengths."""
    torch = import_module("torch")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    with torch.device("cuda"):
        layers = round(idle_gib * GIB / (2 * 4096**2))
        idle = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096, False, dtype=torch.bfloat16) for _ in range(layers)))
    torch.manual_seed(0)
    model = _llama(torch)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    torch.cuda.synchronize()
    yield {}

    for length in lengths:
        torch.cuda.reset_peak_memory_stats()
        began = time.perf_counter()
        tokens = torch.randint(model.config.vocab_size, (BATCH, length), device="cuda")
        with torch.autograd.graph.save_on_cpu(pin_memory=True) if on_cpu else contextlib.nullcontext():
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        result = loss.item()
        yield {"ms": 1e3 * (time.perf_counter() - began), "result": result, "peak": torch.cuda.max_memory_allocated()}
    del idle  # which is alive until here


def sleep(gib: int) -> Iterator[Figures]:
    """A round copies some memory down and up, sleeps, wakes, and replays a graph that reads all of the memory."""
    torch, tidemark = import_module("torch"), import_module("tidemark")
    weights = [torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda") for _ in range(8 * gib)]
    inputs = torch.randn(16, 8192, dtype=torch.bfloat16, device="cuda")
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        inputs @ weights[0]
    with torch.cuda.graph(graph, stream=stream):
        output = sum((inputs @ weight).float() for weight in weights)
    graph.replay()
    expected = output.clone()
    pinned = torch.empty(weights[0].shape, dtype=torch.bfloat16, pin_memory=True)
    spare = torch.empty_like(weights[0])

    def rate(work: Callable[[], int]) -> float:
        torch.cuda.synchronize()
        began = time.perf_counter()
        moved = work()
        torch.cuda.synchronize()
        return moved / (time.perf_counter() - began) / 1e9

    def copies(to: Any, source: Any) -> int:  # noqa: ANN401
        return sum(to.copy_(source, non_blocking=True).nbytes for _ in range(32))

    yield {}
    while True:
        figures = {"down": rate(lambda: copies(pinned, spare)), "up": rate(lambda: copies(spare, pinned))}
        torch.cuda.empty_cache()
        free = torch.cuda.mem_get_info()[0]
        figures["sleep"] = rate(tidemark.sleep)
        figures["returned"] = (torch.cuda.mem_get_info()[0] - free) / tidemark.stats().asleep
        figures["wake"] = rate(tidemark.wake)
        output.zero_()
        graph.replay()
        yield figures | {"same": float(torch.equal(output, expected))}


def arrays(gib: int) -> Iterator[Figures]:
    """A round updates each of many arrays in turn, which is the worst case for a cache."""
    cupy = import_module("cupy")
    size = 16 << 20
    fields = [cupy.arange(index, index + size, dtype=cupy.uint32) for index in range(gib * GIB // (4 * size))]
    yield {}
    while True:
        began = time.perf_counter()
        for field, other in zip(fields, fields[1:] + fields[:1], strict=True):
            field *= 1664525
            field += other >> 3
        result = sum(int(field.sum(dtype=cupy.uint32)) for field in fields)
        yield {"ms": 1e3 * (time.perf_counter() - began), "result": result}


#: Each with what takes seconds to import.
WORKLOADS: dict[str, tuple[Callable[..., Iterator[Figures]], str]] = {
    "train": (train, "transformers.models.llama.modeling_llama"),
    "sleep": (sleep, "torch"),
    "arrays": (arrays, "cupy"),
}


def main() -> None:
    """Answers once it is ready, and then each line of standard input: the options, the turns, and "leave"."""
    name, descriptor = sys.argv[1:]
    workload, library = WORKLOADS[name]
    import_module(library)
    with os.fdopen(int(descriptor), "w", buffering=1) as answers:
        print("{}", file=answers)
        rounds: Iterator[Figures] = iter(())
        for request in map(json.loads, sys.stdin):
            if request == "leave":
                del rounds
                gc.collect()
                if torch := sys.modules.get("torch"):
                    torch.cuda.empty_cache()
                print("{}", file=answers)
                return
            if request is not None:
                os.environ.update(request["variables"])
                rounds = workload(**request["options"])
            print(json.dumps(next(rounds)), file=answers)


if __name__ == "__main__":
    main()
