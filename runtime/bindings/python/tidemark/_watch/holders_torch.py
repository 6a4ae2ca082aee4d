"""Has PyTorch's allocator start a search for holders at an OOM."""

import contextlib

import torch  # type: ignore[import-not-found]

from tidemark._watch import holders


def start() -> None:
    # Attaching an observer would start CUDA, so it waits until the program does.
    torch.cuda._lazy_call(_attach)


def _attach() -> None:
    # A plug-in refuses observers. PyTorch calls them after it has released the device's lock.
    with contextlib.suppress(RuntimeError, AttributeError):
        torch._C._cuda_attach_out_of_memory_observer(holders.observe_oom)
