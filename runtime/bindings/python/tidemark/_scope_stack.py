"""Keeps Python's scopes in step with the library's.

The library has a stack for each thread. Python interleaves tasks and generators on one thread, so their scopes can end
in any order, and even on another thread. Which scope encloses which is therefore kept in a context variable, and each
frame goes on the thread's stack together with the path that it extends.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from tidemark._extension import pop_scope, push_scope, scope_path

T = TypeVar("T")

# Ending a scope pops and pushes again all that lie above it. So that this stays cheap among thousands of tasks, those
# of suspended tasks leave a stack that is this tall. That ends their spans on the timeline, but changes no path.
_CROWDED = 32


@dataclass(eq=False, slots=True)
class Frame:
    """One entry into a scope."""

    name: bytes
    outer: Frame | None
    outer_path: int
    path: int = 0
    hidden_path: int = 0  #: what the thread's path was before this went on its stack
    is_intermittent: bool = False  #: it is on the stack only while its generator or coroutine runs
    has_ended: bool = False
    is_stray: bool = False  #: it ended while it was not the innermost, so some context may still lead to it


class _Thread(threading.local):
    def __init__(self) -> None:
        self.stack: list[Frame] = []


_thread = _Thread()
_innermost: ContextVar[Frame | None] = ContextVar("tidemark.scope", default=None)


def innermost() -> Frame | None:
    frame = _innermost.get()
    while frame is not None and frame.is_stray:
        frame = frame.outer
    return frame


def _push(frame: Frame) -> None:
    frame.hidden_path = scope_path()
    frame.path = push_scope(frame.outer_path, frame.name)
    _thread.stack.append(frame)


def _pop_through(target: Frame | None) -> list[Frame]:
    """Pops until `target` is off the stack, and returns the popped frames that have not ended, outermost first."""
    stack, popped = _thread.stack, []
    while target in stack:
        frame = stack[-1]
        del stack[-1]  # not a call, after which Ctrl-C or a collection could come between the two pops
        pop_scope()
        if not frame.has_ended:
            popped.append(frame)
    return popped[::-1]


def _drop_ended() -> None:
    for frame in _thread.stack:
        if frame.has_ended:
            for survivor in _pop_through(frame):
                _push(survivor)
            return


def _drop_suspended() -> None:
    running = set()
    frame = innermost()
    while frame is not None:
        running.add(frame)
        frame = frame.outer

    def is_suspended(frame: Frame) -> bool:
        return frame not in running and not frame.is_intermittent

    for frame in _pop_through(next(filter(is_suspended, _thread.stack), None)):
        if not is_suspended(frame):
            _push(frame)


def context_path() -> int | None:
    """The running task's path, or None if the thread has that already."""
    frame, stack = innermost(), _thread.stack
    if frame is (stack[-1] if stack else None):
        return None
    return stack[0].hidden_path if frame is None else frame.path


def _new_frame(name: bytes) -> Frame:
    _drop_ended()
    path = context_path()
    return Frame(name, innermost(), scope_path() if path is None else path)


def begin(name: bytes) -> Frame:
    if len(_thread.stack) >= _CROWDED:
        _drop_suspended()
    frame = _new_frame(name)
    _push(frame)
    _innermost.set(frame)
    return frame


def end(frame: Frame) -> None:
    """If it began on another thread, that one pops it the next time that it begins or ends a scope."""
    frame.has_ended = True
    if innermost() is frame:
        _innermost.set(frame.outer)
    else:
        frame.is_stray = True
    _drop_ended()


class Intermittent:
    """The scope of a generator or coroutine. It and the scopes opened inside it are open only while that runs."""

    def __init__(self, name: bytes) -> None:
        self._root = _new_frame(name)
        self._root.is_intermittent = True
        self._parked = [self._root]
        self._innermost: Frame | None = self._root

    def run(self, step: Callable[..., T], argument: object) -> T:
        callers = _innermost.get()
        for frame in self._parked:
            _push(frame)
        _innermost.set(self._innermost)
        try:
            return step(argument)
        finally:
            self._innermost = _innermost.get()
            _innermost.set(callers)
            self._parked = _pop_through(self._root)
