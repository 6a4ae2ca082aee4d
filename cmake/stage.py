#!/usr/bin/env python3
"""Installs components of a finished build in a folder that then works anywhere: the package, or a wheel's contents.

The toolchain's libraries that those components need go in lib/tidemark/, where no other program's search path leads.
Run it in the toolchain: ./dev cmake/stage.py build FOLDER profiler runtime command
"""

import argparse
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from backport import backport
from licenses import write_licenses

COMPONENTS = (
    "profiler",
    "runtime",
    "python",
    "ops",
    "command",
    "replay",
    "demo",
    "viewer",
    "fleet",
    "development",
    "checks",
)

# NVIDIA's libraries and the C++ runtime are the machine's. A process has one libstdc++ only, and the machine's is the
# one that PyTorch, or anything else loaded beside us, was installed to work with.
FROM_THE_MACHINE = re.compile(r"lib(stdc\+\+|gcc_s|cuda|cublas|cudnn|cupti|cusolver|cusparse|nv)")
# The tools are processes of their own, so a package gives them a C++ runtime, and they start on older systems too.
FOR_THE_TOOLS = ("libstdc++.so.6", "libgcc_s.so.1")


def run(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed. Is everything in these components built?")
    return result.stdout


def binaries_in(folder: Path) -> list[Path]:
    def is_binary(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink() and is_binary(path))


def needs(binary: Path) -> str:
    return run("patchelf", "--print-needed", binary)


def libraries_to_bundle(binaries: Iterable[Path], toolchain: Path) -> set[Path]:
    report = run("ldd", *binaries)
    if missing := sorted(set(re.findall(r"(libtidemark\S*) => not found", report))):
        raise SystemExit(f"these components also need the one that has {' and '.join(missing)}")
    found = {Path(os.path.normpath(path)) for path in re.findall(r" => (.+) \(0x", report)}
    return {path for path in found if path.is_relative_to(toolchain) and not FROM_THE_MACHINE.match(path.name)}


def copy_into(folder: Path, files: Iterable[Path]) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copy(file, folder)) for file in files]


def search_only(binary: Path, *folders: Path) -> None:
    """Replaces its search path, in which the toolchain writes its own absolute one."""
    places = dict.fromkeys(Path("$ORIGIN", os.path.relpath(folder, binary.parent)) for folder in folders)
    run("patchelf", "--set-rpath", ":".join(map(str, places)), binary)


def stage(build: Path, root: Path, components: Iterable[str], *, tools_runtime: bool = True) -> None:
    """Without `tools_runtime`, the tools use the machine's C++ runtime as the libraries do."""
    toolchain = Path(os.environ["CONDA_PREFIX"])
    for component in ("common", *components):
        # The checks keep their symbols, by which the tests of stacks know their frames.
        strip = [] if component == "checks" else ["--strip"]
        run("cmake", "--install", build, "--prefix", root, "--component", component, *strip)

    ours = binaries_in(root)
    if (viewer := root / "bin/tidemark-view") in ours:
        # The toolchain's ImGui needs its SDL2, which opens SDL3 as it loads. This lets ldd see that.
        run("patchelf", "--add-needed", "libSDL3.so.0", viewer)

    lib = root / "lib"
    bundle, tools_bundle = lib / "tidemark", lib / "tidemark/tools"
    bundled = libraries_to_bundle(ours, toolchain)
    copies = copy_into(bundle, bundled)
    if not tools_runtime:
        copies += [backport(library) for library in copies if library.name.startswith("libcpptrace")]
    for library in copies:
        search_only(library, bundle)

    tools = [binary for binary in ours if tools_runtime and "libcpptrace" in needs(binary)]
    if tools:
        cxx_runtime = [toolchain / "lib" / name for name in FOR_THE_TOOLS]
        bundled.update(cxx_runtime)
        for library in copy_into(tools_bundle, cxx_runtime):
            run(os.environ.get("STRIP", "strip"), "--strip-unneeded", library)
            search_only(library, tools_bundle)
    for binary in ours:
        search_only(binary, *([tools_bundle] if binary in tools else []), binary.parent, lib, bundle)

    fonts = [toolchain / "fonts" / font.name for font in root.glob("share/tidemark/fonts/*")]
    built = [binary.relative_to(root) for binary in ours]
    write_licenses(root / "share/doc/tidemark/licenses", toolchain, [*bundled, *fonts, *made_from(build, built)])


def made_from(build: Path, targets: Iterable[Path]) -> set[Path]:
    """The headers and static libraries that went into these files of the build tree, as Ninja recorded them."""
    inputs = run("ninja", "-C", build, "-t", "inputs", *targets).splitlines()
    objects = [name for name in inputs if name.endswith(".o")]
    headers = re.findall(r"^ +(.+)$", run("ninja", "-C", build, "-t", "deps", *objects), re.MULTILINE)
    return {build / name for name in (*headers, *(name for name in inputs if name.endswith(".a")))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("folder", type=Path, help="must be empty or not exist")
    parser.add_argument("components", nargs="*", default=COMPONENTS, help=f"by default all: {' '.join(COMPONENTS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.components) - set(COMPONENTS):
        parser.error(f"there is no component {min(unknown)}")
    if any(arguments.folder.glob("*")):
        parser.error(f"{arguments.folder} is not empty")
    stage(arguments.build.resolve(), arguments.folder.resolve(), arguments.components)
