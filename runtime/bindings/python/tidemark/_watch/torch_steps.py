"""Finds the iterations of a training loop, and has gradients and optimizer state surveyed while they exist."""

import functools
import itertools
import sys
import threading
import weakref
from collections.abc import Iterable
from types import FrameType
from typing import Any, TypeAlias

import torch  # type: ignore[import-not-found]

from tidemark._watch import program_exit
from tidemark._watch._native import native
from tidemark._watch._torch_hooks import before_method, bookkeeping, opaque, uncompiled, unobserved
from tidemark._watch.torch_categories import add_optimizer, after_followers_steps, after_passes, after_steps
from tidemark._watch.torch_gradients import (
    OwnWeights,
    is_only_thread,
    no_weights,
    weights_of_optimizer,
    weights_of_pass,
)
from tidemark._watch.torch_passes import Pass, passes

Optimizer: TypeAlias = Any

#: The code that PyTorch puts around every optimizer's `step`.
_STEP_CODE = torch.optim.Optimizer.profile_hook_step(lambda: None).__code__
#: How many frames may lie between a wrapping or inheriting optimizer's `step` and the inner one.
_NESTING_FRAMES = 8
#: How many of an optimizer's parameters are looked at for a sign of a step.
_WITNESSES = 8


class _Steps:
    """One optimizer leads, and its steps are the program's. Another takes over if it steps twice in one of those."""

    def __init__(self) -> None:
        self._newest: weakref.ref[Optimizer] | None = None
        self._leader: weakref.ref[Optimizer] | None = None  # none until a step has been seen since the newest was made
        self._followers: set[int] = set()  # the addresses of those that have stepped since the leader
        self._versions: list[int] | None = None  # of the newest's parameters, after the last pass

    def optimizer_made(self, optimizer: Optimizer) -> None:
        add_optimizer(optimizer)
        self._newest, self._leader, self._versions = weakref.ref(optimizer), None, None

    def optimizer_stepped(self, step: FrameType) -> None:
        if _is_inside_another_step(step):
            return
        optimizer = step.f_locals["self"]
        leader = self._leader and self._leader()
        if leader is None or leader is optimizer or id(optimizer) in self._followers:
            self._leader = weakref.ref(optimizer)
            self._followers.clear()
            _end_step(lambda: weights_of_optimizer(optimizer))
        else:
            self._followers.add(id(optimizer))
            after_followers_steps.on_occasion(lambda: weights_of_optimizer(optimizer))

    def pass_ended(self, own: OwnWeights) -> None:
        after_passes.on_occasion(own)
        if self._newest is None:
            native.tidemark_torch_step_ended()
        else:
            self.infer_step()

    def infer_step(self) -> None:
        """A compiled optimizer runs none of our code. Its steps show later, as changes to its parameters."""
        optimizer = self._newest and self._newest()
        if optimizer is None or self._leader is not None:
            return
        earlier, self._versions = self._versions, _versions_of(optimizer)
        if earlier is not None and earlier != self._versions:
            _end_step()


def _end_step(own: OwnWeights = no_weights) -> None:
    after_steps.on_occasion(own)
    native.tidemark_torch_step_ended()


def _versions_of(optimizer: Optimizer) -> list[int]:
    weights = (weight for group in optimizer.param_groups for weight in group["params"] if weight.requires_grad)
    with unobserved():
        return [weight._version for weight in itertools.islice(weights, _WITNESSES)]


def _is_inside_another_step(step: FrameType) -> bool:
    frame = step.f_back
    for _ in range(_NESTING_FRAMES):
        if frame is None or frame.f_code is _STEP_CODE:
            return frame is not None
        frame = frame.f_back
    return False


def _watch_optimizers(steps: _Steps) -> None:
    """Dynamo would trace a step hook and guard on it. It never enters the profiler's range around a step."""
    profiled_range = torch.autograd.profiler.record_function
    leave = profiled_range.__exit__
    optimizer_stepped = bookkeeping(steps.optimizer_stepped)

    @functools.wraps(leave)
    @uncompiled
    def leave_and_count(self: object, exc_type: object, exc_value: object, traceback: object) -> object:
        outcome = leave(self, exc_type, exc_value, traceback)
        caller = sys._getframe().f_back
        if exc_type is None and caller is not None and caller.f_code is _STEP_CODE:
            optimizer_stepped(caller)
        return outcome

    profiled_range.__exit__ = leave_and_count
    # Both the constructor and unpickling call this method.
    before_method(torch.optim.Optimizer, "_patch_step_function", bookkeeping(steps.optimizer_made))


def _accumulated_by(*arguments: Any, **keywords: Any) -> Iterable[Any]:  # noqa: ANN401
    """The weights that a call of `_engine_run_backward` gives gradients to."""
    inputs = keywords.get("inputs", len(arguments) > 4 and arguments[4])
    return inputs or weights_of_pass(arguments[0])


@opaque
def _new_pass() -> Pass:
    needs_weights = after_passes.is_due() and not is_only_thread()
    return Pass(threading.get_ident(), nested_weights=[] if needs_weights else None)


@bookkeeping
def _nested_pass_ended(own: OwnWeights) -> None:
    """A reentrant checkpoint's weights are not under the outer pass's tensors."""
    outer = list(passes.running)  # among several, nothing tells which this one is in
    if len(outer) == 1 and outer[0].nested_weights is not None:
        outer[0].nested_weights += (weight for weight in own() if isinstance(weight, torch.nn.Parameter))


def _watch_backward_passes(steps: _Steps) -> None:
    run_backward = torch.autograd._engine_run_backward
    fake_mode = torch._C._TorchDispatchModeKey.FAKE
    pass_began = native.tidemark_torch_backward_began
    pass_ended = bookkeeping(steps.pass_ended)

    @functools.wraps(run_backward)
    @uncompiled
    def watched(*arguments: object, **keywords: object) -> object:
        if torch._C._get_dispatch_mode(fake_mode) is not None:  # as torch.compile traces
            return run_backward(*arguments, **keywords)
        accumulates = keywords.get("accumulate_grad")
        if torch._C._current_graph_task_id() != -1:
            gradients = run_backward(*arguments, **keywords)
            if accumulates:
                _nested_pass_ended(lambda: _accumulated_by(*arguments, **keywords))
            return gradients

        pass_began()
        this = _new_pass()
        try:
            with passes.gate:
                passes.running.add(this)
            gradients = run_backward(*arguments, **keywords)
        finally:
            passes.running.discard(this)
        # `torch.autograd.grad` with `create_graph`, as for a gradient penalty, is part of another pass's forward.
        creates_graph = keywords.get("create_graph", len(arguments) > 3 and arguments[3])
        if accumulates:
            pass_ended(lambda: [*_accumulated_by(*arguments, **keywords), *(this.nested_weights or ())])
        elif not creates_graph:
            pass_ended(no_weights)
        return gradients

    torch.autograd._engine_run_backward = watched
    passes.are_watched = True


def start() -> None:
    steps = _Steps()
    _watch_optimizers(steps)
    _watch_backward_passes(steps)
    program_exit.last_calls.append(bookkeeping(steps.infer_step))
