"""Makes backward passes name their forward lines, and code that Inductor generates name the model's."""

import ctypes
import functools
import itertools
import os
import re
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
_TRACEBACK_LINE = re.compile(r'^ *File "(.+)", line (\d+), in (.+)$', re.MULTILINE)
#: Lines of generated code that cannot allocate, and need no room in the table.
_INERT_LINE = re.compile(rb"\s*(#|del |assert_|$)")


def _frames_of(stack_trace: str) -> ctypes.Array[_SourceFrame]:
    found = _TRACEBACK_LINE.findall(stack_trace)
    frames = [_SourceFrame(os.fsencode(file), function.encode(), int(line)) for file, line, function in found]
    return (_SourceFrame * len(frames))(*frames)


@bookkeeping
def _map_lines(path: str, linemap: _LineMap) -> None:
    try:
        code = Path(path).read_bytes().splitlines()
    except OSError:
        return
    for (first, stack_trace), (end, _) in itertools.pairwise([*linemap, (len(code) + 1, None)]):
        if frames := _frames_of(stack_trace or ""):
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
