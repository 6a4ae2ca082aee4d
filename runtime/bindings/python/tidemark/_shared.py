"""The process's one runtime for each device. The C API keeps them, so that extension modules share them too."""

import functools
import itertools
from typing import Literal

from tidemark._errors import InvalidInputError
from tidemark._library import RuntimeOptions, c_option, c_switch, library, made_by
from tidemark._runtime import MemoryKind, Runtime, Stats, kind_number


@functools.cache
def _wrap(handle: int) -> Runtime:
    """A shared runtime is never destroyed, so no handle ever comes to mean another."""
    return Runtime(_handle=handle)


def runtime(
    device: str | None = None,
    *,
    limit: int | str | None = None,
    host_limit: int | str | None = None,
    max_cached: int | str | None = None,
    cross_stream_waits: bool | None = None,
    backing: Literal["pages", "segments"] | None = None,
    debug: bool | None = None,
    overflow: int | str | None = None,
) -> Runtime:
    """The runtime of "cuda:N" or "host:N"; by default of TIDEMARK_DEVICE, the first GPU or host:0.

    The first call for a device makes it, so options must come before anything else uses the device. One that is left
    out is read from its variable, such as TIDEMARK_LIMIT. A size is bytes or text such as "8GiB", and a limit may be a
    share such as "80%".
    """
    options = RuntimeOptions(
        device=c_option(device, "device"),
        limit=c_option(limit, "limit"),
        host_limit=c_option(host_limit, "host_limit"),
        max_cached=c_option(max_cached, "max_cached"),
        backing=c_option(backing, "backing"),
        cross_stream_waits=c_switch(cross_stream_waits, "cross_stream_waits"),
        debug=c_switch(debug, "debug"),
        overflow=c_option(overflow, "overflow"),
    )
    return _wrap(made_by("tidemark_runtime_shared", options))


def runtimes() -> list[Runtime]:
    """Those that exist so far, oldest first."""
    handles = map(library.tidemark_runtime_shared_at, itertools.count())
    return [_wrap(handle) for handle in itertools.takewhile(bool, handles)]


def named_or_all(device: str | None) -> list[Runtime]:
    return runtimes() if device is None else [runtime(device)]


def named_or_only(device: str | None) -> Runtime:
    # The default device comes last, or every rank of a job would make a context on the first GPU.
    candidates = named_or_all(device) or [runtime()]
    if len(candidates) > 1:
        raise InvalidInputError(f"device: name one of {', '.join(each.device for each in candidates)}")
    return candidates[0]


def stats(device: str | None = None, kind: MemoryKind = "device") -> Stats:
    """One pool's figures. The device may be left out unless the process uses several."""
    kind_number(kind)  # so that a mistake makes no runtime
    return named_or_only(device).stats(kind)


def reset_peaks(device: str | None = None) -> None:
    """Starts the peaks again from the present figures; by default on every device in use."""
    for each in named_or_all(device):
        each.reset_peaks()


def trim(device: str | None = None) -> int:
    """Gives idle memory back to the driver, by default on every device in use, and returns how many bytes."""
    return sum(each.trim() for each in named_or_all(device))
