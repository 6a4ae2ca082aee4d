#!/usr/bin/env python3
"""Makes the Python wheel from a finished build. `./dev wheel`, and so pip, runs it in the toolchain.

The wheel has an installation inside it, at tidemark/_prefix/, so the programs find their neighbours as anywhere else.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
import warnings
from pathlib import Path

from setuptools import build_meta  # type: ignore[import-untyped]
from stage import run, stage

# The build preset "wheel" names the targets that these install.
COMPONENTS = ("profiler", "runtime", "python", "command", "replay", "viewer")
PYPROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"


def replace_links(folder: Path) -> None:
    """A wheel cannot hold links, so each library takes the name that others ask for."""
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        link.resolve(strict=True).replace(link)


def make_wheel(build: Path, folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary)
        prefix = project / "tidemark/_prefix"
        # auditwheel holds every file to the tag's symbol versions, even if the wheel brings a newer C++ runtime.
        stage(build, prefix, COMPONENTS, tools_runtime=False)
        replace_links(prefix)

        for part in list((prefix / "share/tidemark/python/tidemark").iterdir()):
            part.replace(project / "tidemark" / part.name)
        # To the top, from where they go where Python's tools look for licences.
        for name in ("LICENSE", "licenses"):
            (prefix / "share/doc/tidemark" / name).replace(project / name)
        shutil.copy(PYPROJECT, project)
        (project / "VERSION").write_text(run(prefix / "bin/tidemark", "--version").split()[-1])

        warnings.filterwarnings("ignore", r"`\[tool.distutils\]`")  # which setuptools calls experimental
        with contextlib.chdir(project), contextlib.redirect_stdout(io.StringIO()):  # it lists every file
            return Path(folder, build_meta.build_wheel(str(folder)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default="dist", help="where to put the wheel; by default dist")
    arguments = parser.parse_args()
    print(make_wheel(arguments.build.resolve(), arguments.folder.resolve()))
