"""What the package raises: one type for each status of the C API."""


class Error(Exception):
    """The base of everything that Tidemark raises."""


class InvalidInputError(Error, ValueError):
    """An argument, an option, a variable or a file is wrong. The message names it. Nothing has changed."""


class OutOfMemoryError(Error, MemoryError):
    """A pool has no room for a request. The message says why, and the runtime is still usable."""


class SystemCallError(Error, RuntimeError):
    """The driver or the operating system refused."""
