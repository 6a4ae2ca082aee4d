"""Finds the storages that nothing holds but autograd's graph, by walking that graph.

Nothing is done as tensors are saved, so a program that has room runs as it would without this. Only the storages that
are chosen get saved-tensor hooks, and the program cannot reach those, let alone change them.
"""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple, Protocol, TypeAlias

import torch  # type: ignore[import-not-found]

Node: TypeAlias = Any
Storage: TypeAlias = Any
Tensor: TypeAlias = Any

#: Earlier releases cannot show a saved tensor without running the program's unpack hook.
IS_SUPPORTED = hasattr(torch._C._autograd.SavedTensor, "unpack_hook")

_RAW = "_raw_saved_"
_CO_OPTIMIZED = 1  # the flag of a function's code, whose variables are not in a dictionary
_OWN_REFERENCES = 3  # to a frame's dictionary: the frame's, a variable's and an argument's
#: How many items are looked at, from the end of each tuple, list or dictionary that is a variable.
_ITEMS = 16


class Slot(NamedTuple):
    """One place where a node has saved a tensor."""

    node: Node
    name: str
    saved: Any  #: a SavedTensor, which is valid while the node lives


@dataclass(slots=True)
class SavedStorage:
    """A storage, and all that a walk has found to hold it."""

    slots: list[Slot] = field(default_factory=list)
    # By the address of its TensorImpl, each tensor that is saved or is the base of one, and how many hold it so.
    tensors: dict[int, Tensor] = field(default_factory=dict)
    holders: Counter[int] = field(default_factory=Counter)
    storage: Storage = None  #: set by `is_graphs_alone`

    def add(self, tensor: Tensor) -> None:
        self.holders[tensor._cdata] += 1
        if tensor._cdata not in self.tensors:
            self.tensors[tensor._cdata] = tensor
            if tensor._base is not None:
                self.add(tensor._base)

    def node_numbers(self) -> list[int]:
        return [slot.node._sequence_nr() for slot in self.slots]

    def tensor_references(self) -> set[tuple[int, ...]]:
        """As in `storage_references`, no tensor is put in a variable."""
        tensors = self.tensors
        return {
            (tensors[key]._use_count() - count, sys.getrefcount(tensors[key]), weakref.getweakrefcount(tensors[key]))
            for key, count in self.holders.items()
        }

    def is_graphs_alone(self) -> bool:
        """Whether it can leave the device unnoticed."""
        if self.tensor_references() != sole_references().tensor or not all(map(_is_plain, self.tensors.values())):
            return False
        # Asking for the storage adds to its count of users for good, so that comes last.
        self.storage = next(iter(self.tensors.values())).untyped_storage()
        return (
            storage_references(self, len(self.tensors)) == sole_references().storage
            and self.storage.resizable()
            and all(map(_is_unchanged, self.slots))
        )


class _HasStorage(Protocol):
    storage: Storage


def storage_references(holder: _HasStorage, tensors: int) -> tuple[int, ...]:
    """Counts what holds a storage besides so many tensors.

    The storage itself is no argument or variable, as those count twice under Dynamo or a debugger.
    """
    return torch._C._storage_Use_Count(holder.storage._cdata) - tensors, sys.getrefcount(holder.storage)


class _References(NamedTuple):
    tensor: set[tuple[int, ...]]
    storage: tuple[int, ...]


def _count_sole_references() -> _References:
    node = torch.empty(1, device="cpu", requires_grad=True).clone().sin().grad_fn
    (found,) = saved_storages([node], device=-1, smallest=0, oldest=0)
    found.storage = next(iter(found.tensors.values())).untyped_storage()
    return _References(found.tensor_references(), storage_references(found, len(found.tensors)))


@functools.cache
def sole_references() -> _References:
    """What the counts are if only a graph has a tensor. That differs between releases of PyTorch and of Python."""
    # The caller is inside an op, where autograd is switched off. A new thread has none of that state, and no modes.
    counts: list[_References] = []
    thread = threading.Thread(target=lambda: counts.append(_count_sole_references()), name="tidemark")
    thread.start()
    thread.join()
    return counts[0]


def _is_plain(tensor: Tensor) -> bool:
    """Unpacking gives a new tensor, which would lack a class or attributes that the program has given this one."""
    has_attributes = any(not name.startswith("_dynamo_") for name in vars(tensor))  # those are only hints
    return type(tensor) is torch.Tensor and not has_attributes and not torch._C._is_cow_tensor(tensor)


def _is_unchanged(slot: Slot) -> bool:
    """Hooks switch off autograd's check for in-place changes, so a tensor that fails it must be left to fail."""
    if slot.saved.data._version == 0:
        return True
    # Only unpacking makes the check, and a list is unpacked whole, with any hooks of its other items.
    if isinstance(getattr(slot.node, slot.name), tuple):
        return False
    try:
        getattr(slot.node, slot.name.removeprefix("_raw"))
    except RuntimeError:
        return False
    return True


@functools.lru_cache(maxsize=1024)
def _slot_names(kind: type) -> tuple[str, ...]:
    return tuple(name for name in dir(kind) if name.startswith(_RAW))


def _saved_by(node: Node) -> Iterator[tuple[Slot, Tensor]]:
    """Leaves out what has hooks: the program's own, those of checkpointing, or ours."""
    for name in _slot_names(type(node)):  # type: ignore[arg-type]
        try:
            saved = getattr(node, name)
            for one in saved if isinstance(saved, tuple) else (saved,):
                if one is not None and one.unpack_hook is None and (tensor := one.data) is not None:
                    yield Slot(node, name, one), tensor
        except RuntimeError:
            continue  # backward has released it, or its hooks are not Python's


def _nodes_from(roots: Iterable[Node], oldest: int) -> Iterator[Node]:
    seen = set(roots)
    waiting = list(seen)
    while waiting:
        node = waiting.pop()
        if node is not None and node._sequence_nr() >= oldest:
            yield node
            for earlier, _ in node.next_functions:
                if earlier not in seen:
                    seen.add(earlier)
                    waiting.append(earlier)


def _is_worth_a_look(tensor: Tensor, device: int, smallest: int) -> bool:
    if type(tensor) is not torch.Tensor or tensor.layout is not torch.strided or tensor.is_nested:
        return False
    if tensor.get_device() != device or not torch._C._has_storage(tensor):
        return False
    whole = tensor if tensor._base is None else tensor._base
    return type(whole) is torch.Tensor and whole.layout is torch.strided and whole.nbytes >= smallest


def saved_storages(roots: Iterable[Node], *, device: int, smallest: int, oldest: int) -> list[SavedStorage]:
    """Those of the nodes that lead to `roots`, from the number `oldest` on. Backward needs the first one last."""
    found: dict[int, SavedStorage] = {}
    for node in _nodes_from(roots, oldest):
        for slot, tensor in _saved_by(node):
            if _is_worth_a_look(tensor, device, smallest):
                storage = found.setdefault(torch._C._storage_address(tensor), SavedStorage())
                storage.slots.append(slot)
                storage.add(tensor)
    return sorted(found.values(), key=lambda storage: max(storage.node_numbers()))


def _variables_of(frame: FrameType) -> list[object]:
    if sys.version_info >= (3, 13) or not frame.f_code.co_flags & _CO_OPTIMIZED:
        return list(frame.f_locals.values())
    if frame.f_trace is not None:
        return []  # a debugger may write the dictionary back to the variables
    # The frame keeps this copy of its variables, which would keep their present values alive until it returns.
    copy = frame.f_locals
    values = list(copy.values())
    if sys.getrefcount(copy) == _OWN_REFERENCES:  # or else the program has it from `locals()`
        code = frame.f_code
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            copy.pop(name, None)
    return values


def _tensors_in(value: Any) -> Iterator[Tensor]:  # noqa: ANN401
    """It runs none of the program's code."""
    kind = type(value)
    items: Any = (value,)
    if issubclass(kind, dict):
        items = list(dict.values(value))[-_ITEMS:] if dict.__len__(value) <= _ITEMS * _ITEMS else ()
    elif issubclass(kind, tuple | list):
        items = (tuple if issubclass(kind, tuple) else list).__getitem__(value, slice(-_ITEMS, None))
    return (item for item in items if issubclass(type(item), torch.Tensor))


def nodes_in_variables(frame: FrameType | None) -> list[Node]:
    """The nodes that made the tensors which the functions on a stack are working on."""
    nodes = []
    while frame is not None:
        for value in _variables_of(frame):
            # Asking a view for its node can make a new one, and views save nothing.
            nodes += [(tensor if tensor._base is None else tensor._base).grad_fn for tensor in _tensors_in(value)]
        frame = frame.f_back
    return nodes
