"""A GPU memory runtime that explains itself.

Importing it opens no device and starts no thread. `tidemark.torch` and `tidemark.cupy` put those libraries' memory
under it.
"""

import importlib
from typing import TYPE_CHECKING

from tidemark._errors import Error, InvalidInputError, OutOfMemoryError, SystemCallError
from tidemark._library import version as _version
from tidemark._profiler import Profiler, metrics_text, trace_kernels
from tidemark._residency import advise, set_limit, sleep, wake
from tidemark._runtime import Block, MemoryKind, Runtime, Stats, Stream
from tidemark._scopes import scope
from tidemark._shared import reset_peaks, runtime, runtimes, stats, trim
from tidemark._watch.holders import find_holders
from tidemark._watch.holders_tree import Holder

__version__: str = _version()

__all__ = [
    "Block",
    "Error",
    "Finding",
    "Holder",
    "InvalidInputError",
    "MemoryKind",
    "OutOfMemoryError",
    "Owner",
    "Peak",
    "Profiler",
    "Report",
    "Runtime",
    "Stats",
    "Stream",
    "SystemCallError",
    "advise",
    "find_holders",
    "metrics_text",
    "report",
    "reset_peaks",
    "runtime",
    "runtimes",
    "scope",
    "set_limit",
    "sleep",
    "stats",
    "trace_kernels",
    "trim",
    "wake",
]

if TYPE_CHECKING:  # where a __getattr__ would make every misspelt name look like a module
    from tidemark import cupy as cupy
    from tidemark import torch as torch
    from tidemark._report import Finding, Owner, Peak, Report, report
else:

    def __getattr__(name: str) -> object:
        """These import a framework, or modules that a watched program does not need, so they wait until named."""
        if name in ("cupy", "torch"):
            return importlib.import_module(f"tidemark.{name}")
        if name in ("Finding", "Owner", "Peak", "Report", "report"):
            return getattr(importlib.import_module("tidemark._report"), name)
        raise AttributeError(f"module 'tidemark' has no attribute {name!r}")
