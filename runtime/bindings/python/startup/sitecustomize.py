"""Makes Tidemark the allocator of any PyTorch that this process imports.

`tidemark run --allocator` puts this folder in front of PYTHONPATH, so every Python process of the job runs this file as
it starts. Until PyTorch or Tidemark is imported, it loads no other module.
"""

import sys

TYPE_CHECKING = False  # in place of typing's, which takes milliseconds to import
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_HERE = __file__.rpartition("/")[0]


def _install() -> None:
    try:
        import tidemark.torch

        tidemark.torch.install()
    except Exception as error:
        # Raising would leave PyTorch half imported, and many programs take an ImportError to mean that it is absent.
        print(f"tidemark: PyTorch keeps its own allocator: {error}", file=sys.stderr)


class _ThenInstall:
    """Stands in for PyTorch's loader until it is loaded."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _install()


class _Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name == "torch":
            return self._find_torch(path, target)
        return self._find_tidemark() if name == "tidemark" else None

    def _find_torch(self, path: "Sequence[str] | None", target: "ModuleType | None") -> "ModuleSpec | None":
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec("torch", path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                # A folder that only happens to have the name has no loader.
                stand_in: Any = spec.loader and _ThenInstall(spec.loader)
                spec.loader = stand_in
                return spec
        return None

    def _find_tidemark(self) -> "ModuleSpec | None":
        """The package that came with the command, as the process may have that one's libraries loaded already."""
        from importlib.machinery import PathFinder

        # A wheel has the prefix inside the package, and an installation has the package beside this folder.
        around, in_wheel, _ = _HERE.rpartition("/tidemark/_prefix/")
        return PathFinder.find_spec("tidemark", [around if in_wheel else _HERE.rpartition("/")[0]])


def _run_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, _Finder())
_run_the_one_that_this_hides()
