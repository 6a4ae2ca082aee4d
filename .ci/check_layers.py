"""Fails on an #include that points against an arrow, or that brings a vendor's header into a public one.

    viewer/ --> profiler/ <-- runtime/ <-- ops/

tests/, benchmarks/ and examples/ may use anything, and no layer uses them.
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

# The public headers whose purpose is to speak a vendor's types.
INTEROP_HEADERS = {"cccl.hpp", "cuda.hpp", "dlpack.hpp", "flatbuffers.hpp", "thrust.hpp"}

SOURCE_SUFFIXES = {".cpp", ".hpp", ".cu", ".cuh", ".c", ".h"}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+|std(bool|def|int)\.h")


def is_public(path: Path) -> bool:
    return path.parts[1:2] == ("include",)


def find_header(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `name` stands for in `source`, or None if it is not one of ours."""
    folders = [source.parent, Path(source.parts[0], "src")]
    folders += [Path(layer, part) for part in ("include", "internal", "src") for layer in MAY_USE]
    folders += [Path(folder) for folder in (".", *CHECKS)]
    for folder in folders:
        header = (root / folder / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header.relative_to(root)
    return None


def objection(root: Path, source: Path, name: str) -> str | None:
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
    if header.parts[1] == "internal":
        return "it is not installed, and a public header is" if is_public(source) else None
    if not is_public(header) and (is_public(source) or owner != layer or source.parts[1] == "internal"):
        return f"it is private to {owner}/src/"
    return None


def violations(root: Path) -> Iterator[str]:
    root = root.resolve()
    for path in sorted(path for layer in MAY_USE for path in root.glob(f"{layer}/**/*")):
        if path.suffix not in SOURCE_SUFFIXES:
            continue
        source = path.relative_to(root)
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if (include := INCLUDE.match(line)) and (reason := objection(root, source, include[1])):
                yield f"{source}:{number}: {include[1]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).parent.parent)) or None)
