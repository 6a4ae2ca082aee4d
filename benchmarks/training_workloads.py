"""What runs in each of compare_training.py's processes. Models have random weights, and nothing is downloaded."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeAlias

Tensor: TypeAlias = Any


@dataclass
class Steps:
    """Some steps of training."""

    seconds_each: float
    losses: list[float]


class Worker:
    """PyTorch is imported by name and late, as it reads its variables then."""

    def __init__(self, on_tidemark: bool, variables: dict[str, str], packages: Sequence[str]) -> None:
        os.environ.update(variables)
        self.torch = import_module("torch")
        if on_tidemark:
            import_module("tidemark.torch").install()
        for package in packages:
            import_module(package)

    def describe(self) -> str:
        return f"cuda:0, {self.torch.cuda.get_device_name()}"

    def set_limit(self, mebibytes: int) -> None:
        self.torch.cuda.set_per_process_memory_fraction((mebibytes << 20) / self.torch.cuda.mem_get_info()[1])

    def peaks(self) -> tuple[int, int]:
        """Live and reserved MiB."""
        stats = self.torch.cuda.memory_stats()
        return stats["requested_bytes.all.peak"] >> 20, stats["reserved_bytes.all.peak"] >> 20

    def build(self, name: str, deterministic: bool) -> None:
        self.torch.use_deterministic_algorithms(deterministic)
        self.torch.manual_seed(0)
        with self.torch.device("cuda"):
            model, self.loss = self._resnet() if name == "ResNet-50" else self._gpt2()
        self.optimizer = self.torch.optim.AdamW(model.train().parameters(), lr=1e-4)

    def _resnet(self) -> tuple[Any, Callable[[int], Tensor]]:
        model = import_module("torchvision").models.resnet50()

        def loss(batch: int) -> Tensor:
            images = self.torch.randn(batch, 3, 224, 224, device="cuda")
            classes = self.torch.randint(1000, (batch,), device="cuda")
            return self.torch.nn.functional.cross_entropy(model(images), classes)

        return model, loss

    def _gpt2(self) -> tuple[Any, Callable[[int], Tensor]]:
        transformers = import_module("transformers")
        transformers.logging.set_verbosity_error()
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config())

        def loss(length: int) -> Tensor:
            tokens = self.torch.randint(model.config.vocab_size, (8, length), device="cuda")
            return model(input_ids=tokens, labels=tokens).loss

        return model, loss

    def train(self, sizes: Sequence[int]) -> Steps | None:
        """One step for each batch size or length. None if memory ran out."""
        losses = []
        self.torch.cuda.synchronize()
        start = time.perf_counter()
        try:
            for size in sizes:
                with self.torch.autocast("cuda", dtype=self.torch.bfloat16):
                    loss = self.loss(size)
                loss.backward()
                self.optimizer.step()
                self.optimizer.zero_grad()
                losses.append(loss.detach())
        except self.torch.OutOfMemoryError:
            return None
        self.torch.cuda.synchronize()
        return Steps((time.perf_counter() - start) / len(sizes), [loss.item() for loss in losses])

    def use_streams_in_turn(self, streams: int, gibibytes: int) -> None:
        for stream in [self.torch.cuda.Stream() for _ in range(streams)]:
            with self.torch.cuda.stream(stream):
                self.torch.zeros(gibibytes << 30, dtype=self.torch.uint8, device="cuda")
            stream.synchronize()


_worker: Worker


def start(on_tidemark: bool, variables: dict[str, str], packages: Sequence[str]) -> None:
    global _worker
    _worker = Worker(on_tidemark, variables, packages)


def call(method: str, *arguments: object) -> object:
    return getattr(_worker, method)(*arguments)
