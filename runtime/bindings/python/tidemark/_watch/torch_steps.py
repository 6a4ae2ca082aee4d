"""Finds the iterations of a training loop, and surveys gradients and optimizer state while they exist."""

import functools
import sys
import weakref
from types import FrameType
from typing import Any, TypeAlias

import torch  # type: ignore[import-not-found]

from tidemark._watch._native import native
from tidemark._watch._torch_hooks import before_method, bookkeeping, uncompiled
from tidemark._watch.torch_categories import add_optimizer, after_passes, after_steps

Optimizer: TypeAlias = Any

#: How many frames may lie between a wrapping or inheriting optimizer's `step` and the inner one.
_NESTING_FRAMES = 8


class _Steps:
    """One optimizer leads, and its steps are the program's. Another takes over if it steps twice in one of those."""

    def __init__(self) -> None:
        self._leader: weakref.ref[Optimizer] | None = None
        self._followers: set[int] = set()  # the addresses of those that have stepped since the leader
        self._has_had_optimizer = False

    def optimizer_made(self, optimizer: Optimizer) -> None:
        add_optimizer(optimizer)
        self._has_had_optimizer = True
        self._leader = None

    def optimizer_stepped(self, optimizer: Optimizer, caller: FrameType) -> None:
        if _is_inside_another_step(caller):
            return
        leader = self._leader and self._leader()
        if leader is None or leader is optimizer or id(optimizer) in self._followers:
            self._leader = weakref.ref(optimizer)
            self._followers.clear()
            after_steps.on_occasion()
            native.tidemark_torch_step_ended()
        else:
            self._followers.add(id(optimizer))

    def pass_ended(self) -> None:
        after_passes.on_occasion()
        if not self._has_had_optimizer:
            native.tidemark_torch_step_ended()


def _is_inside_another_step(step: FrameType) -> bool:
    frame = step.f_back
    for _ in range(_NESTING_FRAMES):
        if frame is None or frame.f_code is step.f_code:
            return frame is not None
        frame = frame.f_back
    return False


_steps = _Steps()
_optimizer_stepped = bookkeeping(_steps.optimizer_stepped)
_pass_ended = bookkeeping(_steps.pass_ended)


@uncompiled
def _after_step(optimizer: Optimizer, *_: object) -> None:
    if not torch.compiler.is_dynamo_compiling():
        _optimizer_stepped(optimizer, sys._getframe(1))


def _watch_backward_passes() -> None:
    run_backward = torch.autograd._engine_run_backward
    fake_mode = torch._C._TorchDispatchModeKey.FAKE

    @functools.wraps(run_backward)
    @uncompiled
    def watched(*arguments: object, **keywords: object) -> object:
        # Checkpointing starts passes within a pass, and torch.compile runs passes on fake tensors.
        if torch._C._current_graph_task_id() != -1 or torch._C._get_dispatch_mode(fake_mode) is not None:
            return run_backward(*arguments, **keywords)
        native.tidemark_torch_backward_began()
        gradients = run_backward(*arguments, **keywords)
        # A pass that makes a graph, as for a gradient penalty, is part of the forward pass of another.
        creates_graph = keywords.get("create_graph", arguments[3:4] == (True,))
        if keywords.get("accumulate_grad") or not creates_graph:
            _pass_ended()
        return gradients

    torch.autograd._engine_run_backward = watched


def start() -> None:
    # Both the constructor and unpickling call this method.
    before_method(torch.optim.Optimizer, "_patch_step_function", bookkeeping(_steps.optimizer_made))
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(_after_step)
    _watch_backward_passes()
