"""Gives a handle back to the library when the object that owns it is collected."""

import sys
import weakref
from collections.abc import Callable
from typing import ClassVar


class Release:
    """Calls `release` when `owner` is collected.

    `weakref.finalize` does not serve. Its exit handler walks the table of all finalizers, the program's too, and fails
    if a daemon thread allocates meanwhile.
    """

    __slots__ = ("_handles", "_release")
    # These are reached through the class, as a module's names may be gone during the exit.
    _pending: ClassVar[dict["Release", weakref.ref[object]]] = {}
    _is_finalizing = staticmethod(sys.is_finalizing)

    def __init__(self, owner: object, release: Callable[..., object], *handles: int) -> None:
        self._release = release
        self._handles = handles
        self._pending[self] = weakref.ref(owner, self)

    def __call__(self, _reference: object = None) -> None:
        # During the exit, daemon threads may still be using the handle.
        if not self._is_finalizing() and self._pending.pop(self, None) is not None:
            self._release(*self._handles)
