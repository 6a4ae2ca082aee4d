"""Makes backward passes name their forward lines, and code that Inductor generates name the model's."""

import ctypes
import functools
import itertools
import linecache
import os
import re
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

import torch  # type: ignore[import-not-found]

from tidemark._watch._native import native
from tidemark._watch._torch_hooks import bookkeeping, uncompiled
from tidemark._watch._torch_imports import after_import

#: For each node of a graph, its first line in the generated code, and its stack in the model as a traceback.
_LineMap: TypeAlias = list[tuple[int, str | None]]


class _SourceFrame(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("function", ctypes.c_char_p), ("line", ctypes.c_uint32))


native.tidemark_torch_attribute.argtypes = [ctypes.py_object, ctypes.c_char_p]
native.tidemark_torch_map_line.argtypes = [ctypes.c_char_p, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_size_t]

_MODULE_CALL = torch.nn.Module._call_impl.__code__
_TRACEBACK_LINE = re.compile(r'^ *File "(.+)", line (\d+), in (.+)(?:\n +(?!File ")(\S.*))?', re.MULTILINE)
#: Lines of generated code that cannot allocate, and need no room in the table.
_INERT_LINE = re.compile(rb"\s*(#|del |assert_|$)")


class _PresentLines:
    """Finds where a line is now. Inductor's caches outlive edits, and have the places of whichever run filled them."""

    def __init__(self) -> None:
        self._traced: dict[str, set[tuple[str, int]]] = defaultdict(set)  # by their text
        for code in set(getattr(torch._guards.TracingContext.try_get(), "traced_code", ())):
            for line in {line for _, _, line in code.co_lines() if line}:
                self._traced[linecache.getline(code.co_filename, line).strip()].add((code.co_filename, line))

    def find(self, file: str, line: int, text: str) -> tuple[str, int] | None:
        if text and (places := self._traced.get(text)):
            return min(places, key=lambda place: (place[0] != file, abs(place[1] - line), place))
        return (file, line) if not text or linecache.getline(file, line).strip() == text else None


def _frames_of(stack_trace: str, present: _PresentLines) -> ctypes.Array[_SourceFrame]:
    frames = [
        _SourceFrame(os.fsencode(place[0]), function.encode(), place[1])
        for file, line, function, text in _TRACEBACK_LINE.findall(stack_trace)
        if (place := present.find(file, int(line), text.strip()))
    ]
    return (_SourceFrame * len(frames))(*frames)


@bookkeeping
def _map_lines(path: str, linemap: _LineMap) -> None:
    try:
        code = Path(path).read_bytes().splitlines()
    except OSError:
        return
    present = _PresentLines()
    for (first, stack_trace), (end, _) in itertools.pairwise([*linemap, (len(code) + 1, None)]):
        if frames := _frames_of(stack_trace or "", present):
            for line, text in enumerate(code[first - 1 : end - 1], first):
                if not _INERT_LINE.match(text):
                    native.tidemark_torch_map_line(os.fsencode(path), line, frames, len(frames))


@bookkeeping
def _watch_generated_code(codecache: ModuleType) -> None:
    """Fresh code and code from Inductor's caches are both loaded by this method, before any of it runs."""
    load = codecache.PyCodeCache.load_by_key_path.__func__

    @functools.wraps(load)
    @uncompiled
    def load_and_map(
        cache: type, /, key: str, path: str, linemap: _LineMap | None = None, *rest: object, **named: object
    ) -> object:
        if linemap:
            _map_lines(path, linemap)
        return load(cache, key, path, linemap, *rest, **named)

    codecache.PyCodeCache.load_by_key_path = classmethod(load_and_map)


def start() -> None:
    native.tidemark_torch_attribute(_MODULE_CALL, str(torch.__version__).encode())
    after_import("torch._inductor.codecache", _watch_generated_code)
