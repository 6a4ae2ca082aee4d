"""Notices that the program's own work is over, while its objects are still there."""

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from tidemark._watch import holders
from tidemark._watch._native import native

#: What other parts have left to say about the live blocks. These run first.
last_calls: list[Callable[[], None]] = []


def start() -> None:
    holders.start()
    atexit.register(_at_exit)
    # It is the only hook that runs before the program's atexit handlers. It refuses once the exit has begun.
    with contextlib.suppress(RuntimeError):
        threading._register_atexit(_as_main_thread_ends)  # type: ignore[attr-defined]


def _as_main_thread_ends() -> None:
    processes = sys.modules.get("multiprocessing.process")
    if processes is not None and processes.parent_process() is not None:
        # A forked worker leaves through os._exit, which runs no handlers.
        _at_exit()
        os._exit = functools.partial(_finish_and_exit, os._exit)
    else:
        # Other threads finish first. The latest handler then runs before any that might free the program's memory.
        atexit.register(_at_exit)


def _finish_and_exit(exit_now: Callable[[int], NoReturn], status: int) -> NoReturn:
    ctypes.CFUNCTYPE(None)(("tidemark_watch_finish", native))()  # without Python's lock, as it waits
    exit_now(status)


def _at_exit() -> None:
    _end_process(os.getpid())


@functools.cache
def _end_process(_process: int) -> None:
    try:
        for call in last_calls:
            call()
        # The time of the search must not pass for the program's own, which a leak's verdict weighs.
        native.tidemark_watch_exit_began()
        holders.search(holders.Occasion.EXIT)
    finally:
        holders.stop()
