#!/usr/bin/env python3
"""Record what PyTorch allocates while it trains a model with random weights, as an RMM allocation log.

Needs a GPU and PyTorch, and torchvision or transformers for the models that come from them. Downloads nothing.
"""

import argparse
import random
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

# Imported by name, so that this file can be type-checked where PyTorch is not installed.
torch = import_module("torch")

Model: TypeAlias = Any
Tensor: TypeAlias = Any
# A model, and a function that gives its loss on a new batch.
Workload = tuple[Model, Callable[[], Tensor]]


def tokens(vocabulary: int, batch: int, length: int) -> Tensor:
    return torch.randint(vocabulary, (batch, length), device="cuda")


def vit() -> Workload:
    """The same shapes in every step."""
    model = import_module("torchvision").models.vit_b_16()
    return model, lambda: model(torch.randn(48, 3, 224, 224, device="cuda")).square().mean()


def deeplab() -> Workload:
    """Large feature maps, whose size changes with every batch."""
    model = import_module("torchvision").models.segmentation.deeplabv3_resnet50(weights_backbone=None)

    def loss() -> Tensor:
        side = random.randrange(256, 513, 64)
        return model(torch.randn(8, 3, side, side, device="cuda"))["out"].square().mean()

    return model, loss


def lstm() -> Workload:
    """Unrolled cell by cell, so thousands of small tensors are live at once."""
    cell = torch.nn.LSTMCell(512, 512)

    def loss() -> Tensor:
        state, outputs = None, []
        for step in torch.randn(random.randrange(50, 300), random.randrange(16, 129), 512, device="cuda"):
            state = cell(step, state)
            outputs.append(state[0])
        return torch.stack(outputs).square().mean()

    return cell, loss


def t5() -> Workload:
    """An encoder and a decoder, whose lengths vary independently."""
    transformers = import_module("transformers")
    config = transformers.T5Config()
    model = transformers.T5ForConditionalGeneration(config)

    def loss() -> Tensor:
        source = tokens(config.vocab_size, 16, random.randrange(64, 513))
        target = tokens(config.vocab_size, 16, random.randrange(16, 257))
        return model(input_ids=source, decoder_input_ids=target, labels=target).loss

    return model, loss


WORKLOADS = {workload.__name__: workload for workload in (vit, deeplab, lstm, t5)}


def train(workload: Callable[[], Workload], steps: int) -> None:
    model, loss = workload()
    optimizer = torch.optim.AdamW(model.cuda().train().parameters())
    for _ in range(steps):
        with torch.autocast("cuda", dtype=torch.bfloat16):
            value = loss()
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


def record(workload: Callable[[], Workload], steps: int, path: Path) -> None:
    random.seed(0)
    torch.cuda.memory._record_memory_history(context=None, max_entries=10_000_000, clear_history=True)
    train(workload, steps)
    history = torch.cuda.memory._snapshot()["device_traces"][torch.cuda.current_device()]

    live = set()  # an earlier workload's blocks may be freed during this one
    with path.open("w") as log:
        print("Thread,Time,Action,Pointer,Size,Stream", file=log)
        for event in history:
            if event["action"] == "alloc":
                action = "allocate"
                live.add(event["addr"])
            elif event["action"] == "free_requested" and event["addr"] in live:
                action = "free"
                live.remove(event["addr"])
            else:
                continue
            print("1,{time_us},{0},{addr:#x},{size},{stream:#x}".format(action, **event), file=log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write WORKLOAD_train.csv")
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--steps", type=int, default=10, help="optimiser steps to record (default: 10)")
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.workloads:
        path = arguments.folder / f"{name}_train.csv"
        record(WORKLOADS[name], arguments.steps, path)
        print(path)


if __name__ == "__main__":
    main()
