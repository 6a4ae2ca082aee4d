"""Starts watching each GPU framework as soon as it has been imported, after installing Tidemark's allocator if asked.

Until a framework or Tidemark is imported, this loads no other module. It keeps to what Python 3.6 can parse.
"""

import os
import sys

TYPE_CHECKING = False  # in place of typing's, which takes milliseconds to import
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_HERE = __file__.rpartition("/")[0]
_FRAMEWORKS = {"torch": "PyTorch", "cupy": "CuPy", "jax": "JAX", "numba": "Numba"}
_IS_SUPPORTED = sys.implementation.name == "cpython" and sys.hexversion >= 0x030A0000
_WANTS_ALLOCATOR = os.environ.get("TIDEMARK_ALLOCATOR", "").strip().lower() in ("on", "true", "yes", "1")
_WITH_ALLOCATOR = ("torch", "cupy") if _WANTS_ALLOCATOR else ()
#: The modules to act on, each with its framework. The adapter imports CuPy first, and is of no use until it is whole.
_TRIGGERS = {**{name: name for name in _FRAMEWORKS}, "tidemark.cupy": "cupy"}

_started: "set[str]" = set()


def _say(message: str) -> None:
    if sys.stderr is not None:
        print(f"tidemark: {message}", file=sys.stderr)


def _install(framework: str) -> None:
    if not _IS_SUPPORTED:
        raise RuntimeError("Tidemark needs CPython 3.10 or later")
    __import__(f"tidemark.{framework}", fromlist=["install"]).install()


def _can_use_a_gpu(framework: str) -> bool:
    version = getattr(sys.modules.get("torch"), "version", None)
    return framework != "torch" or getattr(version, "cuda", None) is not None


def _start(framework: str) -> None:
    """Never raises: that would leave the framework half imported, and programs take it to mean that it is absent."""
    adapter = sys.modules.get(f"tidemark.{framework}")
    if framework in _started or (adapter is not None and not hasattr(adapter, "install")):
        return
    _started.add(framework)
    if framework in _WITH_ALLOCATOR:
        try:
            _install(framework)
        except Exception as error:
            _say(f"{_FRAMEWORKS[framework]} keeps its own allocator: {error}")
    try:
        if _IS_SUPPORTED and _can_use_a_gpu(framework):
            from tidemark import _watch

            _watch.start(framework)
    except Exception as error:
        _say(f"{_FRAMEWORKS[framework]} is seen only through the driver: {error}")


class _ThenStart:
    """Stands in for a module's loader until it is loaded."""

    def __init__(self, loader: "Loader", framework: str) -> None:
        self._loader = loader
        self._framework = framework

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _start(self._framework)


class _Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name == "tidemark":
            return self._find_tidemark()
        if name not in _TRIGGERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                # The frameworks are packages. A folder or a script may only happen to have the name.
                if hasattr(spec.loader, "exec_module") and (spec.submodule_search_locations or "." in name):
                    loader: Any = spec.loader
                    stand_in: Any = _ThenStart(loader, _TRIGGERS[name])
                    spec.loader = stand_in
                return spec
        return None

    def _find_tidemark(self) -> "ModuleSpec | None":
        """The package that came with the command, as the process may have that one's libraries loaded already."""
        from importlib.machinery import PathFinder

        # A wheel has the prefix inside the package, and an installation has the package beside this folder.
        around, in_wheel, _ = _HERE.rpartition("/tidemark/_prefix/")
        return PathFinder.find_spec("tidemark", [around if in_wheel else _HERE.rpartition("/")[0]])


sys.meta_path.insert(0, _Finder())
# A .pth file runs before this, and may have imported one.
for _name in _FRAMEWORKS:
    if _name in sys.modules:
        _start(_name)
