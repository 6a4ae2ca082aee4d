"""Labels allocations with the module that makes them.

The hooks are PyTorch's global ones, so that a model can still be copied and pickled. In the forward pass they keep a
stack of the running modules. Autograd numbers its nodes as it makes them, which tells whose each node is; hooks on the
node then set that module's label for the backward pass, on whichever thread runs it.
"""

from __future__ import annotations

import bisect
import functools
import sys
import threading
import weakref
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeAlias

import torch  # type: ignore[import-not-found]

from tidemark import _torch_backend
from tidemark._library import c_text

Module: TypeAlias = Any

_set_label = _torch_backend.library().tidemark_torch_set_label
_get_label = _torch_backend.library().tidemark_torch_label
_next_node_number = torch.autograd._get_sequence_nr


@dataclass(slots=True)
class _Call:
    module: Module
    frame: FrameType
    outer_label: bytes


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[_Call] = []
        # Since the outermost call began: from which node number on each label held, and the nodes that have hooks.
        self.first_nodes: list[int] = []
        self.labels: list[bytes] = []
        self.hooked: set[int] = set()

    def switch_to(self, label: bytes) -> None:
        _set_label(label)
        self.first_nodes.append(_next_node_number())
        self.labels.append(label)

    def unwind_to(self, depth: int) -> None:
        if depth < len(self.calls):
            self.switch_to(self.calls[depth].outer_label)
            del self.calls[depth:]
        if depth == 0:
            self.first_nodes, self.labels, self.hooked = [], [], set()


_thread = _Thread()
_active: list[ModuleLabels] = []
_global_hooks: list[Any] = []


def _before_node(label: bytes, _: object) -> None:
    _set_label(label)


def _after_node(*_: object) -> None:
    _set_label(b"")


def _hook_new_nodes(output: object) -> None:
    made_here = range(_thread.first_nodes[0], _next_node_number())
    tensors = [leaf for leaf in torch.utils._pytree.tree_leaves(output) if isinstance(leaf, torch.Tensor)]
    nodes = [tensor.grad_fn for tensor in tensors]
    while nodes:
        node = nodes.pop()
        if node is None or (number := node._sequence_nr()) not in made_here or number in _thread.hooked:
            continue
        _thread.hooked.add(number)
        label = _thread.labels[bisect.bisect_right(_thread.first_nodes, number) - 1]
        node.register_prehook(functools.partial(_before_node, label + b" (backward)"))
        node.register_hook(_after_node)
        nodes.extend(earlier for earlier, _ in node.next_functions)


def _is_running(frame: FrameType, innermost: FrameType | None) -> bool:
    while innermost is not None and innermost is not frame:
        innermost = innermost.f_back
    return innermost is not None


def _enter(module: Module, frame: FrameType) -> None:
    label = next(filter(None, (labels._of(module) for labels in reversed(_active))), None)
    if label is None:
        return
    calls = _thread.calls
    # After a KeyboardInterrupt, PyTorch runs no hooks for the calls that it ended.
    while calls and not _is_running(calls[-1].frame, frame):
        _thread.unwind_to(len(calls) - 1)
    calls.append(_Call(module, frame, _get_label()))
    _thread.switch_to(label)


def _leave(module: Module, output: object) -> None:
    for depth in reversed(range(len(_thread.calls))):
        if _thread.calls[depth].module is module:
            if torch.is_grad_enabled():
                _hook_new_nodes(output)
            _thread.unwind_to(depth)
            return


# torch.compile traces hooks. These leave nothing in its graph, and keep it out of the rest.
_enter_uncompiled = torch.compiler.disable(_enter)
_leave_uncompiled = torch.compiler.disable(_leave)


def _before_forward(module: Module, _: object) -> None:
    if not torch.compiler.is_compiling():
        _enter_uncompiled(module, sys._getframe(1))


def _after_forward(module: Module, _: object, output: object) -> None:
    if not torch.compiler.is_compiling():
        _leave_uncompiled(module, output)


class ModuleLabels:
    """The labelling of one model, which lasts until it is removed. It does not keep the model alive."""

    def __init__(self, model: Module, name: str | None) -> None:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
        # By id, as a module need not be hashable.
        self._labels = {
            id(module): (weakref.ref(module), c_text(path, "name"))
            for path, module in model.named_modules(prefix=name or type(model).__name__)
        }
        if not _active:
            hooks = torch.nn.modules.module
            _global_hooks.append(hooks.register_module_forward_pre_hook(_before_forward))
            _global_hooks.append(hooks.register_module_forward_hook(_after_forward, always_call=True))
        _active.append(self)

    def __enter__(self) -> ModuleLabels:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def _of(self, module: Module) -> bytes | None:
        entry = self._labels.get(id(module))
        return entry[1] if entry is not None and entry[0]() is module else None

    def remove(self) -> None:
        """A backward pass whose forward pass has run is still labelled. A second call does nothing."""
        if self in _active:
            _active.remove(self)
        if not _active:
            while _global_hooks:
                _global_hooks.pop().remove()
            _thread.unwind_to(0)
