"""Tells the runtimes what PyTorch's blocks are, so that they can be chosen by category."""

import contextlib
import ctypes
import gc
from collections.abc import Collection
from typing import Any

import torch  # type: ignore[import-not-found]

from tidemark._errors import InvalidInputError
from tidemark._library import library
from tidemark._shared import runtimes
from tidemark._watch import torch_categories
from tidemark._watch._native import native
from tidemark._watch._torch_hooks import unobserved

_SURVEYED = frozenset(category.name.lower() for category in torch_categories.Category)

native.tidemark_torch_list_workspaces.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
native.tidemark_torch_list_workspaces.restype = ctypes.c_size_t


def _give_categories(categories: dict[int, str]) -> None:
    """Leaves out the addresses that are on the host, or in a private pool."""
    for each in runtimes():
        for address, category in categories.items():
            with contextlib.suppress(InvalidInputError):
                library.tidemark_categorize(each.handle, address, category.encode())


def _categorize_workspaces() -> None:
    addresses = (ctypes.c_size_t * native.tidemark_torch_list_workspaces(None, 0))()
    native.tidemark_torch_list_workspaces(addresses, len(addresses))
    _give_categories(dict.fromkeys(addresses, "workspaces"))


def categorize(names: Collection[str]) -> None:
    """Brings up to date those categories that are among the names."""
    if "workspaces" in names:
        _categorize_workspaces()
    if _SURVEYED.isdisjoint(names):
        return
    # The watch has not seen the models that were made before Tidemark was installed.
    objects = gc.get_objects()
    found = torch_categories.categories_of_blocks(
        [each for each in objects if issubclass(type(each), torch.nn.Module)],
        [each for each in objects if issubclass(type(each), torch.optim.Optimizer)],
        with_gradients="gradients" in names,
    )
    _give_categories({address: category.name.lower() for address, category in found.items()})


def empty_private_pools() -> None:
    """As far as can be: their live blocks and their graphs' memory can neither sleep nor overflow."""
    torch.cuda.empty_cache()


def addresses_of(target: Any) -> list[int]:  # noqa: ANN401
    """Of a tensor, or of a module's parameters and buffers."""
    tensors = [*target.parameters(), *target.buffers()] if isinstance(target, torch.nn.Module) else [target]
    with unobserved():
        return [address for _, address in torch_categories.blocks_of(tensors)]
