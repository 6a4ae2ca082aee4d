"""tidemark.h, as ctypes sees it. A function that returns a status raises instead."""

import ctypes
import operator
import os
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, ClassVar

from tidemark._errors import Error, InvalidInputError, OutOfMemoryError, SystemCallError

_PACKAGE = Path(__file__).resolve().parent

#: The folder that holds bin/, lib/ and share/. A wheel has it inside the package, and an installation around it.
PREFIX = _PACKAGE / "_prefix" if (_PACKAGE / "_prefix").is_dir() else _PACKAGE.parents[3]

# A wheel cannot hold links, so only one of the library's names is sure to be there.
_PATH = min(PREFIX.glob("lib/libtidemark_runtime.so*"), default=None)
if _PATH is None:
    raise ImportError(f"there is no libtidemark_runtime in {PREFIX / 'lib'}: install the wheel, or use a built package")

try:
    #: Other threads run during its calls.
    library = ctypes.CDLL(str(_PATH))
except OSError as error:
    raise ImportError(f"Tidemark's library cannot be loaded: {error}") from None
#: For calls that never wait. After letting go of Python's lock, a thread can take milliseconds to get it back.
quick = ctypes.PyDLL(str(_PATH))


class Sized(ctypes.Structure):
    """A struct that begins with its own size."""

    _fields_: ClassVar[Sequence[tuple[str, Any]]] = (("struct_size", c_size_t),)

    def __init__(self, **members: object) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **members)


class RuntimeOptions(Sized):
    _fields_ = (
        *((name, c_char_p) for name in ("device", "limit", "host_limit", "max_cached", "backing")),
        *((name, c_int32) for name in ("cross_stream_waits", "debug")),
        ("overflow", c_char_p),
    )


class DeviceInfo(Sized):
    _fields_ = (
        ("name", c_char_p),
        ("model", c_char_p),
        ("uuid", c_char_p),
        ("capacity", c_size_t),
        ("backing", c_char_p),
    )


class PoolStats(Sized):
    _fields_ = (
        *((name, c_size_t) for name in ("reserved", "requested", "padding", "pending", "cached")),
        *((name, c_size_t) for name in ("peak_requested", "peak_reserved", "limit", "largest_hole")),
        *((name, c_uint64) for name in ("allocations", "frees", "hits", "misses", "remapped_pages", "ooms")),
        *((name, c_size_t) for name in ("overflowed", "asleep", "offloaded", "overflow_limit")),
        *((name, c_uint64) for name in ("moved_to_host", "moved_to_device", "stalled_ns")),
    )


class SleepOptions(Sized):
    _fields_ = (
        *((name, POINTER(c_char_p)) for name in ("keep", "save", "discard")),
        ("otherwise", c_int32),
        ("unused", c_uint32),
    )


class ProfilerOptions(Sized):
    _fields_ = (
        *((name, c_char_p) for name in ("metrics", "record", "record_limit", "call_log")),
        *((name, c_int32) for name in ("attach", "stacks", "timing", "call_stacks", "kernels")),
        ("unused", c_uint32),
    )


_ERRORS = {1: InvalidInputError, 2: OutOfMemoryError}


def error_for(status: int) -> Error:
    """With the message of this thread's last failure."""
    return _ERRORS.get(status, SystemCallError)(quick.tidemark_last_error().decode(errors="backslashreplace"))


def _check(status: int) -> None:
    if status != 0:
        raise error_for(status)


def _declare(source: ctypes.CDLL, name: str, result: object, *arguments: type) -> None:
    function = getattr(source, f"tidemark_{name}")
    function.restype, function.argtypes = result, arguments


_OUT = POINTER(c_void_p)
_declare(quick, "last_error", c_char_p)
_declare(quick, "version", c_char_p)
_declare(library, "runtime_shared", _check, POINTER(RuntimeOptions), _OUT)
_declare(library, "runtime_shared_at", c_void_p, c_size_t)
_declare(library, "runtime_share_with", _check, c_void_p, c_void_p)
_declare(quick, "runtime_device", _check, c_void_p, POINTER(DeviceInfo))
_declare(library, "stream_create", _check, c_void_p, c_char_p, _OUT)
_declare(library, "stream_borrow", _check, c_void_p, c_void_p, c_char_p, _OUT)
_declare(library, "stream_bare", _check, c_void_p, c_void_p, _OUT)
_declare(library, "stream_framework", _check, c_void_p, c_void_p, c_char_p, _OUT)
_declare(library, "stream_destroy", None, c_void_p)
_declare(library, "stream_native", _check, c_void_p, _OUT)
_declare(library, "stream_synchronize", _check, c_void_p)
_declare(library, "copy", _check, c_void_p, c_void_p, c_size_t, c_void_p)
_declare(library, "use_on", _check, c_void_p, c_void_p, c_void_p)
_declare(library, "graph_memory_create", _check, c_void_p, _OUT)
_declare(library, "graph_memory_destroy", None, c_void_p)
_declare(library, "graph_memory_launch_on", _check, c_void_p, c_void_p)
_declare(library, "capture_begin", _check, c_void_p, c_void_p, _OUT)
_declare(library, "capture_end", None, c_void_p)
_declare(library, "stats", _check, c_void_p, c_int32, POINTER(PoolStats))
_declare(library, "reset_peaks", _check, c_void_p)
_declare(library, "trim", _check, c_void_p, POINTER(c_size_t))
_declare(library, "set_limit", _check, c_void_p, c_char_p)
_declare(library, "advise", _check, c_void_p, c_void_p, c_int32)
_declare(library, "advise_all", _check, c_void_p, c_char_p, c_int32)
_declare(library, "categorize", _check, c_void_p, c_void_p, c_char_p)
_declare(library, "has_name", _check, c_void_p, c_char_p, POINTER(c_int32))
_declare(library, "sleep", _check, c_void_p, POINTER(SleepOptions), POINTER(c_size_t))
_declare(library, "wake", _check, c_void_p, POINTER(c_char_p), POINTER(c_size_t))
_declare(library, "profiler_create", _check, POINTER(ProfilerOptions), _OUT)
_declare(library, "profiler_destroy", None, c_void_p)
_declare(quick, "profiler_metrics_address", c_char_p, c_void_p)
_declare(quick, "profiler_socket_path", c_char_p, c_void_p)
_declare(library, "trace_kernels", c_int32, c_int32)
_declare(library, "metrics_text", _check, POINTER(c_char_p))
_declare(quick, "text_free", None, c_char_p)


def version() -> str:
    return str(quick.tidemark_version().decode())


def made_by(function: str, *arguments: object) -> int:
    """Calls a function whose last parameter receives a handle or an address, and returns that."""
    result = c_void_p()
    getattr(library, function)(*arguments, result)
    return result.value or 0


def _without_null(encoded: bytes, name: str) -> bytes:
    if b"\0" in encoded:
        raise InvalidInputError(f"{name} has a null character in it")
    return encoded


def c_text(text: str, name: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    return _without_null(text.encode(errors="backslashreplace"), name)


def c_texts(texts: Sequence[str], name: str) -> ctypes.Array[c_char_p]:
    """A list that ends with NULL."""
    return (c_char_p * (len(texts) + 1))(*(c_text(text, name) for text in texts))


def c_choice(value: object, choices: Sequence[object], name: str) -> int:
    """`choices` are in the C API's order."""
    if value not in choices:
        raise InvalidInputError(f"{name}: {value!r} is not one of {', '.join(map(str, choices))}")
    return choices.index(value)


def c_option(value: object, name: str) -> bytes | None:
    """An option that C takes as text, such as a size."""
    return None if value is None else c_text(str(value), name)


def c_path(path: str | os.PathLike[str] | None, name: str) -> bytes | None:
    return None if path is None else _without_null(os.fsencode(path), name)


def c_switch(value: bool | None, name: str) -> int:
    if value not in (None, True, False):
        raise InvalidInputError(f"{name}: {value!r} is not True, False or None")
    return 0 if value is None else 1 if value else 2


def c_unsigned(value: int, name: str) -> int:
    """ctypes would silently wrap a number that does not fit."""
    value = operator.index(value)
    if not 0 <= value < 1 << 64:
        raise out_of_range(value, name)
    return value


def out_of_range(value: int, name: str) -> InvalidInputError:
    return InvalidInputError(f"{name}: {value} is not between 0 and 2**64 - 1")
