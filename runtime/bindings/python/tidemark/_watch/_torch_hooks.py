"""What it takes to run inside PyTorch unnoticed, by the program or by torch.compile."""

import contextlib
import functools
import signal
import traceback
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

import torch  # type: ignore[import-not-found]

from tidemark._watch._notices import say

_P = ParamSpec("_P")
_R = TypeVar("_R")

# Unlike torch.compiler.disable, this neither imports Dynamo, which takes seconds, nor costs anything in a call.
_frames = torch._C._dynamo.eval_frame
_TRACER = torch._C.DispatchKeySet(torch._C._dispatch_key_parse("Tracer"))

#: What an unusual model or a bug of ours raises. Anything else, such as KeyboardInterrupt, is the program's.
FAULTS = (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def uncompiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Keeps Dynamo from compiling the function's own frame. What it calls is treated as before."""
    actions = _frames._FrameAction
    _frames.set_code_exec_strategy(function.__code__, _frames._FrameExecStrategy(actions.SKIP, actions.DEFAULT))
    return function


def opaque(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Keeps Dynamo from compiling the function, and all that it calls."""
    actions = _frames._FrameAction
    _frames.set_code_exec_strategy(function.__code__, _frames._FrameExecStrategy(actions.SKIP, actions.SKIP))
    return function


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Hides ops from subclasses, modes and torch.jit.trace. Avoid `numel` and `shape`, which a trace still sees."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._ExcludeDispatchKeyGuard(_TRACER):
        yield


def is_from_signal_handler(error: Exception) -> bool:
    """A handler runs wherever the main thread is, and its exception is for the program, whatever its class."""
    _, *callees = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    handlers = map(signal.getsignal, signal.valid_signals() if callees else ())
    functions = (handler.func if type(handler) is functools.partial else handler for handler in handlers)
    return any(getattr(function, "__code__", None) in callees for function in functions)


@functools.cache
def _report(fault: str) -> None:
    say(f"PyTorch's memory may lack modules, categories or steps: {fault}")


def bookkeeping(function: Callable[_P, None]) -> Callable[_P, None]:
    """Marks an entry into our own code. Dynamo compiles nothing under it, and a fault is reported and not raised."""

    def contained(*arguments: _P.args, **keywords: _P.kwargs) -> None:
        try:
            function(*arguments, **keywords)
        except FAULTS as error:
            if is_from_signal_handler(error):
                raise
            _report(f"{type(error).__name__} in {function.__name__}")

    return functools.wraps(function)(opaque(contained))


def before_method(owner: type, name: str, observer: Callable[[object], None]) -> None:
    """Shows `observer` each object on which the method is about to be called."""
    method = getattr(owner, name)

    @functools.wraps(method)
    @uncompiled
    def observed(self: object, /, *arguments: object, **keywords: object) -> object:
        observer(self)
        return method(self, *arguments, **keywords)

    setattr(owner, name, observed)
