"""The program by which `compare.py --run` finds the cost of watching one tensor. It knows nothing of Tidemark.

For each line "DEPTH TENSORS" it makes and drops that many tensors under a stack of that many frames, and answers with
the seconds that one took. With the argument "history", PyTorch's own recorder is on. With a number, it only takes that
many optimizer steps, which queue no work on the GPU, and prints its resident bytes after each tenth of them.
"""

import os
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

# Imported by name, so that this file can be type-checked where PyTorch is not installed.
torch = import_module("torch")

HISTORY_ENTRIES = 100_000


def time_tensors(frames: int, count: int) -> float:
    if frames > 1:
        return time_tensors(frames - 1, count)
    empty, device = torch.empty, torch.device("cuda")
    start = time.perf_counter()
    for _ in range(count):
        empty(256, device=device)
    return (time.perf_counter() - start) / count


class Allocating(torch.optim.Optimizer):  # type: ignore[misc, name-defined]
    """It allocates as an optimizer does, but launches no kernel that would disturb the other measurements."""

    def step(self) -> None:
        for parameter in self.param_groups[0]["params"]:
            self.state[parameter]["momentum"] = torch.empty_like(parameter)


def take_steps(count: int) -> None:
    parameter: Any = torch.empty(256, device="cuda", requires_grad=True)
    optimizer = Allocating([parameter], {})
    for _ in range(10):
        for _ in range(count // 10):
            parameter.grad = torch.empty_like(parameter)
            optimizer.step()
        print(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"), flush=True)


def main(mode: str = "") -> None:
    if mode == "history":
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=HISTORY_ENTRIES)
        time_tensors(1, HISTORY_ENTRIES // 2)  # it is slower until its ring is full
    print(os.getpid(), torch.cuda.get_allocator_backend(), torch.cuda.get_device_name(), flush=True)
    if mode.isdigit():
        take_steps(int(mode))
    for line in sys.stdin:
        depth, count = map(int, line.split())
        frames = depth - 2  # this one and the module's
        time_tensors(frames, count // 4)  # the caches have been another process's since the last turn
        print(time_tensors(frames, count), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
