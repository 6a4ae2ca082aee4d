#!/usr/bin/env python3
"""Record what PyTorch allocates while it trains a model with random weights, as an RMM allocation log.

Needs a GPU and PyTorch, and torchvision or transformers for the models that come from them. Downloads nothing.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from trace_workloads import WORKLOADS, Step, Stream, Tensor, torch

# Calls of record_stream, as (address, stream), by the number of allocations that came before them.
StreamUses = dict[int, list[tuple[int, int]]]


def log_rows(history: list[dict[str, Any]], uses: StreamUses) -> Iterator[str]:
    """A block is freed on the last stream that was recorded for it, as an RMM program would free it."""
    last_stream: dict[int, int] = {}  # of each live block; an earlier workload's blocks may be freed during this one
    allocations = 0
    for event in history:
        address = event.get("addr", 0)
        if event["action"] == "alloc":
            action, stream = "allocate", event["stream"]
            allocations += 1
            last_stream[address] = stream
            last_stream.update(uses.get(allocations, ()))
        elif event["action"] == "free_requested" and address in last_stream:
            action, stream = "free", last_stream.pop(address)
        else:
            continue
        yield f"1,{event['time_us']},{action},{address:#x},{event['size']},{stream:#x}\n"


def record(workload: Callable[[], Step], steps: int, seed: int, path: Path) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles a plan for every new length
    torch.cuda.init()
    torch.cuda.reset_accumulated_memory_stats()
    torch.cuda.memory._record_memory_history(context=None, max_entries=10_000_000, clear_history=True)

    # PyTorch's history leaves record_stream out.
    uses: StreamUses = defaultdict(list)
    record_stream = torch.Tensor.record_stream

    def note_use(tensor: Tensor, stream: Stream) -> None:
        allocations = torch.cuda.memory_stats_as_nested_dict()["allocation"]["all"]["allocated"]
        uses[allocations].append((tensor.untyped_storage().data_ptr(), stream.cuda_stream))
        record_stream(tensor, stream)

    with mock.patch.object(torch.Tensor, "record_stream", note_use):
        step = workload()
        for _ in range(steps):
            step()
    history = torch.cuda.memory._snapshot()["device_traces"][torch.cuda.current_device()]
    path.write_text("Thread,Time,Action,Pointer,Size,Stream\n" + "".join(log_rows(history, uses)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write WORKLOAD_train.csv")
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--steps", type=int, default=10, help="optimiser steps to record (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="for the weights and the batches (default: 0)")
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.workloads:
        path = arguments.folder / f"{name}_train.csv"
        record(WORKLOADS[name], arguments.steps, arguments.seed, path)
        print(path)


if __name__ == "__main__":
    main()
