"""PyTorch's side of the bandwidth cases. It is timed as ops/cases.hpp times Tidemark."""

import statistics
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from comparison import PYTORCH, TIDEMARK
from op_comparison import bandwidth_cases
from samples import Results

CALLS = 8
TRIALS = 3
TYPES = {"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16"}
NORMS = {"norm_l1": 1, "norm_l2": 2, "norm_inf": float("inf")}


def make_call(torch: ModuleType, case: str) -> Callable[[], object]:
    op, dtype, extents, *rest = case.split("/")
    axes = [int(axis) for text in rest for axis in text.split(",")]
    x = torch.rand([int(extent) for extent in extents.split("x")], dtype=getattr(torch, TYPES[dtype]), device="cuda")
    y = x.clone() if op == "add" else None

    def position() -> object:
        along = sorted(axis % x.dim() for axis in axes)
        tads = x.movedim(along, list(range(along[0], along[0] + len(along))))
        return getattr(tads.flatten(along[0], along[0] + len(along) - 1), op)(along[0])

    calls: dict[str, Callable[[], object]] = {
        "permute": lambda: x.permute(axes).contiguous(),
        "add": lambda: x + y,
        "exp": x.exp,
        "to_bf16": x.bfloat16,
        "sum": lambda: x.sum(axes),
        "mean": lambda: x.mean(axes),
        "min": lambda: x.amin(axes),
        "max": lambda: x.amax(axes),
        "argmin": position,
        "argmax": position,
    }
    return calls.get(op, lambda: torch.linalg.vector_norm(x, NORMS[op], axes))


def seconds_per_call(torch: ModuleType, call: Callable[[], object]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(CALLS):
        call()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) * 1e-3 / CALLS


def measure_pytorch_ops(results: Results) -> None:
    """One round of the cases that Tidemark has run."""
    torch = import_module("torch")
    for case in bandwidth_cases(results):
        try:
            call = make_call(torch, case)
            _warm_up, *trials = (seconds_per_call(torch, call) for _ in range(1 + TRIALS))
        except (RuntimeError, AssertionError) as error:  # a PyTorch built without CUDA asserts
            results.failures[f"{PYTORCH}, {case}"] = str(error)
            continue
        moved = results.samples[TIDEMARK][f"{case}/bytes"][0]
        results.samples[PYTORCH][f"{case}/rate"].append(moved / statistics.median(trials))
        del call
    torch.cuda.empty_cache()
