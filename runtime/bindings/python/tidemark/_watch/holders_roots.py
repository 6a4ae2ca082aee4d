"""The names that a search for holders starts from."""

import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType, ModuleType, TracebackType

from tidemark._watch.holders_objects import (
    Namespace,
    frame_locals,
    instance_dict,
    is_a,
    is_users_file,
    loaded_namespace,
)


@dataclass(frozen=True)
class Root:
    prefix: str  #: what comes before a variable's name: "__main__." or "train() local "
    variables: Namespace


@dataclass(frozen=True)
class Roots:
    #: The user's globals, the user's locals, and the libraries' locals. An earlier tier has the better names.
    near: tuple[list[Root], ...]
    libraries: list[Root]
    users_modules: set[str]


def find_roots(waiting_thread: int) -> Roots:
    users: dict[str, Root] = {}
    libraries = []
    for name, module in list(sys.modules.items()):
        variables = instance_dict(module) if type(name) is str and is_a(module, ModuleType) else None
        if variables is None or name == "__mp_main__":  # multiprocessing's other name for __main__
            continue
        if name == "__main__" or is_users_file(variables.get("__file__")):
            users[name] = Root(f"{name}.", variables)
        else:
            libraries.append(Root(f"{name}.", variables))
    users_globals = [users[name] for name in sorted(users, key=lambda name: name != "__main__")]

    known = {id(root.variables) for root in (*users_globals, *libraries)}
    users_locals: list[Root] = []
    libraries_locals: list[Root] = []
    for frame, variables in _frames(waiting_thread):
        is_users = is_users_file(frame.f_code.co_filename)
        if is_users and id(frame.f_globals) not in known:  # a script under runpy, or a profiler
            known.add(id(frame.f_globals))
            users_globals.append(Root("", frame.f_globals))
        (users_locals if is_users else libraries_locals).append(Root(f"{frame.f_code.co_name}() local ", variables))
    return Roots((users_globals, users_locals, libraries_locals), libraries, {*users, "__mp_main__"})


def _frames(waiting_thread: int) -> Iterator[tuple[FrameType, Namespace]]:
    """The functions that other threads are in, and those of an uncaught exception, each the outermost first."""
    innermost = sys._current_frames()
    del innermost[threading.get_ident()]
    # With no global lock, a running thread's frames change while they are read.
    has_lock = getattr(sys, "_is_gil_enabled", lambda: True)()
    for thread, frame in innermost.items():
        if has_lock or thread == waiting_thread:
            yield from reversed(list(_callers(frame)))

    traceback = loaded_namespace("sys").get("last_traceback")
    while type(traceback) is TracebackType:
        if _is_function(traceback.tb_frame):
            yield traceback.tb_frame, frame_locals(traceback.tb_frame)
        traceback = traceback.tb_next


def _callers(frame: FrameType | None) -> Iterator[tuple[FrameType, Namespace]]:
    # A tracer that is at work on a frame has that frame as an argument.
    passed: set[int] = set()
    while frame is not None:
        is_traced = frame.f_trace is not None or id(frame) in passed
        variables = frame_locals(frame, is_traced=is_traced) if _is_function(frame) else {}
        passed.update(map(id, variables.values()))
        yield frame, variables
        frame = frame.f_back


def _is_function(frame: FrameType) -> bool:
    return frame.f_code.co_name != "<module>"
