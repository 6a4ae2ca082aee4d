"""Prepares a process that is sent a tensor on Tidemark's pages, though it may know nothing of Tidemark."""

import operator
from collections.abc import Callable
from pathlib import Path

from tidemark._torch_backend import accept_pages

#: A pickle can name only what its reader can import, so this runs first. The reader's own package has precedence.
_FIND_PACKAGE = """
import importlib.machinery, importlib.util, sys
if importlib.util.find_spec("tidemark") is None:
    spec = importlib.machinery.PathFinder.find_spec("tidemark", [folder])
    if spec is None:
        raise ImportError(f"a CUDA tensor needs the package tidemark, which its sender has in {folder}: "
                          "install it here too, or set TIDEMARK_BACKING=segments there")
    sys.modules["tidemark"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
"""
_FOLDER = str(Path(__file__).absolute().parents[1])


class _Call:
    """Is unpickled as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[object, ...]:
        return self._call


def _receive(handle: bytes) -> bytes:
    accept_pages()
    return PagesHandle(handle)  # this process may only be passing it on


class PagesHandle(bytes):
    """The IPC handle of a tensor on Tidemark's pages. A process that unpickles one becomes able to open it."""

    MARK = b"\x7fTidemark"

    def __reduce__(self) -> tuple[object, ...]:
        steps = _Call(exec, _FIND_PACKAGE, {"folder": _FOLDER}), _Call(_receive, bytes(self))
        return operator.getitem, (steps, -1)
