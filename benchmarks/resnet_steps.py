"""The program that `compare.py --run` watches. It knows nothing of Tidemark.

For each line "BATCH STEPS" it trains ResNet-50 for that many steps, and answers with the seconds that one took.
"""

import os
import sys
import time
from functools import cache
from importlib import import_module
from typing import Any

# Imported by name, so that this file can be type-checked where PyTorch is not installed.
torch = import_module("torch")


@cache
def batch_of(size: int) -> tuple[Any, Any]:
    return torch.randn(size, 3, 224, 224, device="cuda"), torch.randint(1000, (size,), device="cuda")


def main() -> None:
    model = import_module("torchvision").models.resnet50().cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def train(size: int, steps: int) -> None:
        images, labels = batch_of(size)
        for _ in range(steps):
            with torch.autocast("cuda", torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()

    print(os.getpid(), torch.cuda.get_allocator_backend(), torch.cuda.get_device_name(), flush=True)
    for line in sys.stdin:
        size, steps = map(int, line.split())
        train(size, 1)  # the caches have been another process's since the last turn
        start = time.perf_counter()
        train(size, steps)
        print((time.perf_counter() - start) / steps, flush=True)


if __name__ == "__main__":
    main()
