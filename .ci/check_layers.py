"""Fails on an #include that points against an arrow, or that brings a vendor's header into a public one.

    viewer/ --> profiler/ <-- runtime/ <-- ops/

tests/, benchmarks/ and examples/ may use anything, and no layer uses them. Inside a layer, an #include must follow
the order of folders in layers.txt.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_USE = {
    "profiler": {"profiler"},
    "runtime": {"runtime", "profiler"},
    "ops": {"ops", "runtime", "profiler"},
    "viewer": {"viewer", "profiler"},
}
CHECKS = ("tests", "benchmarks", "examples")
ORDER_FILE = ".ci/layers.txt"

# The public headers whose purpose is to speak a vendor's types.
INTEROP_HEADERS = {"cccl.hpp", "cuda.hpp", "dlpack.hpp", "flatbuffers.hpp", "thrust.hpp"}

SOURCE_SUFFIXES = {".cpp", ".hpp", ".cu", ".cuh", ".c", ".h"}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+|std(bool|def|int)\.h")


class FolderOrder:
    """The folders of layers.txt, lowest first, and the internal headers that belong to each."""

    def __init__(self, root: Path) -> None:
        self._folders: list[Path] = []
        self._header_folders: dict[Path, Path] = {}
        for line in (root / ORDER_FILE).read_text(encoding="utf-8").splitlines():
            entry = line.partition("#")[0].rstrip()
            if entry.startswith(" "):
                for header in root.glob(entry.lstrip()):
                    self._header_folders[header.relative_to(root)] = self._folders[-1]
            elif entry:
                self._folders.append(Path(entry))

    def folder_of(self, file: Path) -> Path:
        return self._header_folders.get(file, file.parent)

    def lists(self, file: Path) -> bool:
        return self.folder_of(file) in self._folders

    def forbids(self, source: Path, header: Path) -> bool:
        """Whether `header` is in a higher folder than `source`. A file that is not listed has no place in the order."""
        if not (self.lists(source) and self.lists(header)):
            return False
        return self._folders.index(self.folder_of(header)) > self._folders.index(self.folder_of(source))


def is_public(path: Path) -> bool:
    return path.parts[1:2] == ("include",)


def find_header(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `name` stands for in `source`, or None if it is not one of ours."""
    folders = [source.parent, Path(source.parts[0], "src"), Path(source.parts[0])]
    folders += [Path(layer, part) for part in ("include", "internal", "src", ".") for layer in MAY_USE]
    folders += [Path(folder) for folder in (".", *CHECKS)]
    for folder in folders:
        header = (root / folder / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header.relative_to(root)
    return None


def objection(root: Path, order: FolderOrder, source: Path, name: str) -> str | None:
    """Why `source` may not include `name`, or None if it may."""
    layer = source.parts[0]
    header = find_header(root, source, name)
    if header is None:
        if is_public(source) and source.name not in INTEROP_HEADERS and not STANDARD_HEADER.fullmatch(name):
            return "a public header includes only the standard library and other public headers"
        return None
    owner = header.parts[0]
    if owner not in MAY_USE[layer]:
        return f"{layer}/ may not use {owner}/"
    if order.forbids(source, header):
        return f"{order.folder_of(source)}/ is below {order.folder_of(header)}/ in {ORDER_FILE}"
    if header.parts[1] == "internal":
        return "it is not installed, and a public header is" if is_public(source) else None
    if not is_public(header) and (is_public(source) or owner != layer or source.parts[1] == "internal"):
        return f"it is private to {owner}/{header.parts[1]}/"
    return None


def violations(root: Path) -> Iterator[str]:
    root = root.resolve()
    order = FolderOrder(root)
    for path in sorted(path for layer in MAY_USE for path in root.glob(f"{layer}/**/*")):
        if path.suffix not in SOURCE_SUFFIXES:
            continue
        source = path.relative_to(root)
        if not is_public(source) and not order.lists(source):
            yield f"{source}: it belongs to no folder in {ORDER_FILE}"
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if (include := INCLUDE.match(line)) and (reason := objection(root, order, source, include[1])):
                yield f"{source}:{number}: {include[1]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).parent.parent)) or None)
