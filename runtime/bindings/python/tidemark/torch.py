"""Makes Tidemark PyTorch's allocator of GPU memory.

Importing this does not import PyTorch, so the start-up hook can use it from inside that import.
"""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

from tidemark import _torch_backend, _watch
from tidemark._errors import InvalidInputError

if TYPE_CHECKING:
    from tidemark._torch_labels import Module, ModuleLabels

__all__ = ["install", "is_installed", "label_modules"]

_lock = threading.Lock()
_installed = False


def install() -> None:
    """From now on, CUDA tensors get their memory from `tidemark.runtime` of their GPU.

    Call it before PyTorch first uses a GPU. It starts nothing itself, and a second call does nothing. If it
    raises InvalidInputError, which says why, PyTorch is as it was.
    """
    global _installed
    import torch  # type: ignore[import-not-found]

    with _lock:
        if _installed:
            return
        if torch.version.cuda is None:
            raise InvalidInputError(f"PyTorch {torch.__version__} was built without CUDA")
        if torch.cuda.get_allocator_backend() == "pluggable":
            raise InvalidInputError("another plug-in is PyTorch's allocator already, and it cannot be replaced")
        if os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING") == "1":
            raise InvalidInputError("PYTORCH_NO_CUDA_MEMORY_CACHING asks for no cache, and Tidemark's allocator is one")
        if torch.cuda.is_initialized():
            raise InvalidInputError(
                "PyTorch has started CUDA with its own allocator: call tidemark.torch.install() straight after "
                "importing torch, or start the program with `tidemark run --allocator`"
            )
        _torch_backend.install()
        _installed = True
        from tidemark import _torch_patches

        _torch_patches.apply()
    _watch.start("torch")


def is_installed() -> bool:
    return _installed


def label_modules(model: Module, name: str | None = None) -> ModuleLabels:
    """Labels what the model's modules allocate with their paths, such as "ResNet.layer1.0.conv1".

    In the backward pass the labels end in " (backward)". They begin with `name`, by default that of the model's class.
    The model is not changed. `remove()` on the result, or the end of a `with` statement, stops the labelling.
    """
    if not _installed:
        raise InvalidInputError("Tidemark is not PyTorch's allocator: call tidemark.torch.install() first")
    from tidemark._torch_labels import ModuleLabels

    return ModuleLabels(model, name)
