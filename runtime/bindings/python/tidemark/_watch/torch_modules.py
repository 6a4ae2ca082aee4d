"""Keeps a list of the program's modules, and gives each its path in its model, as in "Llama.layers.3.mlp".

Nothing runs when a module is called: the stack walker finds the running module's address, and the native side has the
path for it. No module is changed or kept alive.
"""

import ctypes
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any, TypeAlias

import torch  # type: ignore[import-not-found]

from tidemark._watch._native import native
from tidemark._watch._torch_hooks import before_method, bookkeeping
from tidemark._watch._torch_imports import after_import

Module: TypeAlias = Any

native.tidemark_torch_name_module.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
native.tidemark_torch_forget_module.argtypes = [ctypes.c_void_p]

#: Where torch.compile, FSDP and activation checkpointing put the module that they wrap. Paths leave wrappers out.
_WRAPPED = frozenset({"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"})
_DATA_PARALLEL = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)


class _Entry(weakref.ref[Module]):
    __slots__ = ("address", "path")
    address: int
    path: str | None


def _children(module: Module) -> list[tuple[str, Module]]:
    """Reads the module's own table, so that none of the program's code runs. The module may be half built."""
    return [(name, child) for name, child in list(vars(module).get("_modules", {}).items()) if child is not None]


def _is_wrapper_of(module: Module, child_name: str) -> bool:
    return child_name in _WRAPPED or (child_name == "module" and issubclass(type(module), _DATA_PARALLEL))


def _model_name(root: Module) -> str:
    wrapped = [child for name, child in _children(root) if _is_wrapper_of(root, name)]
    return _model_name(wrapped[0]) if wrapped else type(root).__name__


def _tree(root: Module) -> Iterator[tuple[Module, str]]:
    """Each module under `root` once, with the first path that leads to it."""
    seen = set()
    waiting = [(root, _model_name(root))]
    while waiting:
        module, path = waiting.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield module, path
            for name, child in reversed(_children(module)):
                waiting.append((child, path if _is_wrapper_of(module, name) else f"{path}.{name}"))


class Registry:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}  # by address, as a module need not be hashable
        self._forget = native.tidemark_torch_forget_module
        self._on_death = bookkeeping(self._remove)
        self.has_unnamed = False

    def add(self, module: Module) -> None:
        if id(module) not in self._entries:
            entry = _Entry(module, self._on_death)
            entry.address, entry.path = id(module), None
            self._entries[id(module)] = entry  # only now, as another thread may list it at once
            self.has_unnamed = True

    def _remove(self, entry: _Entry) -> None:
        del self._entries[entry.address]
        if entry.path is not None:
            self._forget(entry.address)

    def modules(self) -> list[Module]:
        """The oldest first."""
        return [module for entry in list(self._entries.values()) if (module := entry()) is not None]

    def unnamed(self) -> Iterator[Module]:
        """Those that were added since the last naming, the newest first."""
        for entry in reversed(list(self._entries.values())):
            if entry.path is not None:
                return
            if (module := entry()) is not None:
                yield module

    def name_all(self) -> None:
        """A module that is in several models is named after the largest, and so not after a slice of its layers."""
        modules = self.modules()
        children = {id(child) for module in modules for _, child in _children(module)}
        trees = [list(_tree(module)) for module in modules if id(module) not in children]
        named: set[int] = set()
        for tree in sorted(trees, key=len, reverse=True):
            for module, path in tree:
                self._name(module, path, named)
        # What is left is in a cycle, as when a layer keeps its parent as an attribute. A parent is made first.
        for root in modules:
            if id(root) not in named:
                for module, path in _tree(root):
                    self._name(module, path, named)
        self.has_unnamed = False
        if next(self.unnamed(), None) is not None:  # another thread has made one meanwhile
            self.has_unnamed = True

    def _name(self, module: Module, path: str, named: set[int]) -> None:
        if id(module) in named:
            return
        named.add(id(module))
        self.add(module)
        entry = self._entries[id(module)]
        if entry.path != path:
            entry.path = path
            native.tidemark_torch_name_module(entry.address, path.encode(errors="replace"))


registry = Registry()


@bookkeeping
def _on_new_module(module: Module) -> None:
    registry.add(module)
    native.tidemark_torch_wake_at_module_call()


def start() -> None:
    constructor = torch.nn.Module.__init__

    @bookkeeping
    def hide_from_dynamo(mutation_guard: ModuleType) -> None:
        """Dynamo traces this function where compiled code makes a module."""
        vars(mutation_guard)["unpatched_nn_module_init"] = constructor

    before_method(torch.nn.Module, "__init__", _on_new_module)
    before_method(torch.nn.Module, "__setstate__", _on_new_module)  # copies, and what is unpickled
    after_import("torch._dynamo.mutation_guard", hide_from_dynamo)
