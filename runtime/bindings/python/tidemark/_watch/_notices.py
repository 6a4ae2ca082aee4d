"""Tells the user what cannot be watched."""

import contextlib
import os
import sys


def say(message: str) -> None:
    """Never raises. It leaves `sys.stderr` alone, which the program may have closed, replaced or locked."""
    if sys.__stderr__ is not None:  # or else the descriptor may be a file of the program's
        with contextlib.suppress(OSError):
            os.write(2, f"tidemark: {message}\n".encode(errors="backslashreplace"))
