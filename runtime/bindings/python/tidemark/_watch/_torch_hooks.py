"""What it takes to run inside PyTorch unnoticed, by the program or by torch.compile."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch  # type: ignore[import-not-found]

_P = ParamSpec("_P")
_R = TypeVar("_R")

# Unlike torch.compiler.disable, this neither imports Dynamo, which takes seconds, nor costs anything in a call.
_frames = torch._C._dynamo.eval_frame

#: What an unusual model or a bug of ours raises. Anything else, such as a signal handler's exception, is the program's.
_FAULTS = (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def uncompiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Keeps Dynamo from compiling the function's own frame. What it calls is treated as before."""
    actions = _frames._FrameAction
    _frames.set_code_exec_strategy(function.__code__, _frames._FrameExecStrategy(actions.SKIP, actions.DEFAULT))
    return function


@functools.cache
def _report(fault: str) -> None:
    print(f"tidemark: PyTorch's memory may lack modules, categories or steps: {fault}", file=sys.stderr)


def bookkeeping(function: Callable[_P, None]) -> Callable[_P, None]:
    """Marks an entry into our own code. Dynamo compiles nothing under it, and a fault is reported and not raised."""

    def contained(*arguments: _P.args, **keywords: _P.kwargs) -> None:
        try:
            function(*arguments, **keywords)
        except _FAULTS as error:
            _report(f"{type(error).__name__} in {function.__name__}")

    actions = _frames._FrameAction
    _frames.set_code_exec_strategy(contained.__code__, _frames._FrameExecStrategy(actions.SKIP, actions.SKIP))
    return functools.wraps(function)(contained)


def before_method(owner: type, name: str, observer: Callable[[object], None]) -> None:
    """Shows `observer` each object on which the method is about to be called."""
    method = getattr(owner, name)

    @functools.wraps(method)
    @uncompiled
    def observed(self: object, /, *arguments: object, **keywords: object) -> object:
        observer(self)
        return method(self, *arguments, **keywords)

    setattr(owner, name, observed)
