"""`tidemark.scope`, as a context manager and as a decorator for each kind of function."""

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from tidemark import _scope_stack
from tidemark._errors import InvalidInputError
from tidemark._library import c_text
from tidemark._scope_stack import Frame, Intermittent

Function = TypeVar("Function", bound=Callable[..., Any])


class scope:  # noqa: N801 - it reads as a function, like contextlib's classes
    """Names a phase of the program. What is allocated meanwhile is filed under it, and it shows on the timeline.

        with tidemark.scope("step"), tidemark.scope("forward"):  # "step/forward"
            ...

    As a decorator of a generator or coroutine, it is open only while that runs, as are the scopes inside it.
    """

    def __init__(self, name: str) -> None:
        self._name = c_text(name, "a scope's name")
        self._frames: list[Frame] = []  # several, if threads, tasks or a recursion share this object

    def __enter__(self) -> None:
        self._frames.append(_scope_stack.begin(self._name))

    def __exit__(self, *_: object) -> None:
        if not self._frames:
            raise InvalidInputError("the scope is not open")
        frame = _scope_stack.innermost()
        while frame is not None and frame not in self._frames:
            frame = frame.outer
        frame = frame or self._frames[0]  # a generator was finished in another context
        self._frames.remove(frame)
        _scope_stack.end(frame)

    def __call__(self, function: Function) -> Function:
        if isinstance(function, staticmethod | classmethod):
            return cast(Function, type(function)(self(function.__func__)))
        if inspect.isgeneratorfunction(function):
            wrapper: Callable[..., Any] = _scoped_generator(self._name, function)
        elif inspect.iscoroutinefunction(function):
            wrapper = _scoped_coroutine(self._name, function)
        elif inspect.isasyncgenfunction(function):
            wrapper = _scoped_async_generator(self._name, function)
        else:
            wrapper = _scoped_function(self._name, function)
        return cast(Function, functools.wraps(function)(wrapper))


@types.coroutine
def _step_through(within: Intermittent, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Does what `yield from steps` or `await steps` would, with each step inside the scope."""
    step: Callable[..., Any] = steps.send
    argument: object = None
    while True:
        try:
            # In a list, to be taken out as it is yielded: a variable would keep the caller's tensor alive.
            produced = [within.run(step, argument)]
        except StopIteration as stop:
            return stop.value
        finally:
            argument = None
        try:
            step, argument = steps.send, (yield produced.pop())
        except BaseException as error:
            step, argument = steps.throw, error


def _scoped_function(name: bytes, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*arguments: object, **keywords: object) -> object:
        frame = _scope_stack.begin(name)
        try:
            return function(*arguments, **keywords)
        finally:
            _scope_stack.end(frame)

    return wrapper


def _scoped_generator(name: bytes, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*arguments: object, **keywords: object) -> Generator[Any, Any, Any]:
        return (yield from _step_through(Intermittent(name), function(*arguments, **keywords)))

    return wrapper


def _scoped_coroutine(name: bytes, function: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*arguments: object, **keywords: object) -> object:
        return await _step_through(Intermittent(name), function(*arguments, **keywords))

    return wrapper


def _scoped_async_generator(name: bytes, function: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*arguments: object, **keywords: object) -> AsyncGenerator[Any, Any]:
        within, items = Intermittent(name), function(*arguments, **keywords)
        steps = items.asend(None)
        while True:
            try:
                produced = [await _step_through(within, steps)]
            except StopAsyncIteration:
                return
            try:
                steps = items.asend((yield produced.pop()))
            except GeneratorExit:
                await _step_through(within, items.aclose())
                raise
            except BaseException as error:
                steps = items.athrow(error)

    return wrapper
