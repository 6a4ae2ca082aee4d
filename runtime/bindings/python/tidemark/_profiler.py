"""Metrics, recordings and live viewers."""

from __future__ import annotations

import ctypes
import os
import weakref

from tidemark import _watch
from tidemark._library import ProfilerOptions, c_option, c_path, c_switch, library, made_by, quick
from tidemark._watch import holders

# A program that starts a profiler and keeps no reference to it wants it to run.
_running: set[Profiler] = set()


class Profiler:
    """Publishes the process's telemetry until `close`, the end of a `with` statement or the exit.

    An option that is left out is read from its variable, such as TIDEMARK_METRICS. A forked child inherits nothing.
    """

    def __init__(
        self,
        *,
        metrics: int | str | None = None,
        record: str | os.PathLike[str] | None = None,
        record_limit: int | str | None = None,
        attach: bool | None = None,
        stacks: bool | None = None,
        timing: bool | None = None,
        call_log: str | os.PathLike[str] | None = None,
        call_stacks: bool | None = None,
        kernels: bool | None = None,
    ) -> None:
        options = ProfilerOptions(
            metrics=c_option(metrics, "metrics"),
            record=c_path(record, "record"),
            record_limit=c_option(record_limit, "record_limit"),
            call_log=c_path(call_log, "call_log"),
            attach=c_switch(attach, "attach"),
            stacks=c_switch(stacks, "stacks"),
            timing=c_switch(timing, "timing"),
            call_stacks=c_switch(call_stacks, "call_stacks"),
            kernels=c_switch(kernels, "kernels"),
        )
        handle = made_by("tidemark_profiler_create", options)
        self._destroy = weakref.finalize(self, library.tidemark_profiler_destroy, handle)
        _running.add(self)
        self._is_recording = record is not None
        _watch.start_part("program_exit")

        address, path = quick.tidemark_profiler_metrics_address(handle), quick.tidemark_profiler_socket_path(handle)
        #: "127.0.0.1:9464", with the port that was really bound, if metrics are served.
        self.metrics_address: str | None = address and address.decode()
        #: Where viewers attach, if they may.
        self.socket_path: str | None = path and os.fsdecode(path)

    def __enter__(self) -> Profiler:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finishes the recording, and closes the port and the socket. A second call does nothing."""
        if self._is_recording and self._destroy.alive:
            holders.search(holders.Occasion.EXIT)  # as far as the recording goes, the program ends here
        self._destroy()
        _running.discard(self)
        self.metrics_address = self.socket_path = None


def trace_kernels(on: bool) -> bool:
    """Switches the tracing of kernels, copies and memsets for the whole process, and returns whether it is on now."""
    return bool(library.tidemark_trace_kernels(bool(on)))


def metrics_text() -> str:
    """What a scrape would return now, in Prometheus's text format."""
    text = ctypes.c_char_p()
    library.tidemark_metrics_text(text)
    try:
        return (text.value or b"").decode()
    finally:
        quick.tidemark_text_free(text)
