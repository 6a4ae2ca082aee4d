"""The program by which compare.py times calls from Python: with Tidemark as every allocator, or with none of it.

Its arguments are "tidemark" or "peers", and the device. It prints a line when it is ready. For each line that it then
reads, it prints the nanoseconds of each call as JSON, by contender and by "INTERFACE/TASK". It leaves out what needs a
missing library.
"""

import importlib.util
import json
import sys
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib import import_module
from types import ModuleType
from typing import TypeAlias

from comparison import CUPY, PYTORCH, TIDEMARK

SIZES = {"4 KiB": 4 << 10, "64 MiB": 64 << 20}
TRIAL_SECONDS = 0.01
TRIALS = 5

# A contender, the name of a case, and a function that makes the call once.
Call: TypeAlias = tuple[str, str, Callable[[], object]]


def within(scope: Callable[[str], AbstractContextManager[object]]) -> Callable[[], None]:
    def call() -> None:
        with scope("phase"):
            pass

    return call


def package_calls(tidemark: ModuleType) -> Iterator[Call]:
    runtime = tidemark.runtime()
    stream = runtime.make_stream()

    def block_of(size: int) -> Callable[[], object]:
        return lambda: runtime.allocate(size, stream)

    for name, size in SIZES.items():
        yield TIDEMARK, f"Python/a block of {name}", block_of(size)
    yield TIDEMARK, "Python/a pool's figures", runtime.stats
    yield TIDEMARK, "Python/a scope", within(tidemark.scope)


def torch_calls(torch: ModuleType, contender: str) -> Iterator[Call]:
    device = torch.device("cuda")

    def tensor_of(size: int) -> Callable[[], object]:
        return lambda: torch.empty(size, dtype=torch.uint8, device=device)

    def buy_and_return() -> None:
        tensor_of(8 << 30)()
        torch.cuda.empty_cache()

    for name, size in SIZES.items():
        yield contender, f"PyTorch/a tensor of {name}", tensor_of(size)
    yield contender, "PyTorch/memory_allocated()", torch.cuda.memory_allocated
    yield contender, "PyTorch/a tensor of 8 GiB, then empty_cache()", buy_and_return
    if contender == PYTORCH:
        yield contender, "Python/a pool's figures", torch.cuda.memory_stats_as_nested_dict
        yield contender, "Python/a scope", within(torch.cuda.nvtx.range)


def cupy_calls(cupy: ModuleType, contender: str) -> Iterator[Call]:
    def array_of(size: int) -> Callable[[], object]:
        return lambda: cupy.empty(size, cupy.uint8)

    def block_of(size: int) -> Callable[[], object]:
        return lambda: cupy.cuda.alloc(size)

    for name, size in SIZES.items():
        yield contender, f"CuPy/an array of {name}", array_of(size)
        if contender == CUPY:
            yield contender, f"Python/a block of {name}", block_of(size)
    yield contender, "CuPy/a copy of 4 KiB", cupy.empty(SIZES["4 KiB"], cupy.uint8).copy


def all_calls(side: str, has_gpu: bool) -> Iterator[Call]:
    for library, own_name, calls in (("torch", PYTORCH, torch_calls), ("cupy", CUPY, cupy_calls)):
        if has_gpu and importlib.util.find_spec(library):
            if side == "tidemark":
                import_module(f"tidemark.{library}").install()
            yield from calls(import_module(library), TIDEMARK if side == "tidemark" else own_name)
    if side == "tidemark":
        yield from package_calls(import_module("tidemark"))


def nanoseconds(call: Callable[[], object]) -> float:
    """The median of a few trials. The result of a call is dropped at once, which frees its memory."""
    call()
    count = max(1, round(TRIAL_SECONDS / timeit.timeit(call, number=1)))
    return 1e9 * sorted(timeit.repeat(call, number=count, repeat=TRIALS))[TRIALS // 2] / count


def main(side: str, device: str) -> None:
    calls = list(all_calls(side, has_gpu=device.startswith("cuda")))
    print("ready", flush=True)
    for _ in sys.stdin:
        times: dict[str, dict[str, float]] = defaultdict(dict)
        for contender, case, call in calls:
            times[contender][case] = nanoseconds(call)
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
