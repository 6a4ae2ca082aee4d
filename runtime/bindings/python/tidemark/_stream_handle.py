"""Gives a stream's handle back to the library once nothing refers to it."""

import sys
import weakref
from typing import ClassVar

from tidemark._library import library


class StreamHandle:
    """Owns a tidemark_stream*. Its value becomes 0, which the library refuses, as a finalizer may still use it."""

    __slots__ = ("value",)
    # These are reached through the class, as a module's names may be gone during the exit.
    _watched: ClassVar[dict["StreamHandle", weakref.ref[object]]] = {}
    _is_finalizing = staticmethod(sys.is_finalizing)
    _destroy_stream = library.tidemark_stream_destroy

    def __init__(self, value: int) -> None:
        self.value = value

    def destroy_with(self, holder: object) -> None:
        """Destroys it as soon as `holder` is unreachable: in a cycle, before any finalizer runs.

        `weakref.finalize` does not serve. Its exit handler walks the table of all finalizers, the program's too, and
        fails if a daemon thread adds one meanwhile.
        """
        self._watched[self] = weakref.ref(holder, lambda _: self._destroy())

    def _destroy(self) -> None:
        # During the exit, daemon threads may still be using the stream.
        if not self._is_finalizing():
            value, self.value = self.value, 0
            self._watched.pop(self, None)
            self._destroy_stream(value)

    def __del__(self) -> None:
        self._destroy()
