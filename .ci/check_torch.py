"""Checks what Tidemark assumes of PyTorch's binary interface against real releases.

For each, it compiles torch_layouts/ with the release's headers, compares the slots with the allocator's table in the
release's CUDA library, and looks for every symbol that Tidemark finds by name. pip fetches each wheel, of 500 to
900 MB, once; the parts that are needed stay in .cache/torch/.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache/torch"
SOURCES = ROOT / ".ci/torch_layouts"
LAYOUTS = ROOT / "profiler/internal/tidemark/torch/layouts.hpp"

HEADERS = tuple(f"torch/include/{folder}/" for folder in ("ATen", "c10", "fmt", "torch"))
ALLOCATOR_LIBRARY = "libc10_cuda.so"
LIBRARIES = (ALLOCATOR_LIBRARY, "libc10.so", "libtorch_cpu.so", "libtorch_cuda.so")
NATIVE_TABLE = "_ZTVN3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocatorE"
WORD = 8
TABLE_HEADER = 2 * WORD


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def known_versions() -> list[str]:
    return [f"2.{minor}" for minor in re.findall(r"^ +\{(\d+), ", LAYOUTS.read_text(), re.MULTILINE)]


def fetch(version: str) -> Path:
    """A folder with the release's headers, its allocator's library, and the names that its libraries export."""
    kept = CACHE / version
    if kept.exists():
        return kept
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        scratch = Path(name)
        pip = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir", "--only-binary=:all:")
        output(*pip, "--python-version=3.12", "--dest", scratch, f"torch=={version}.*")
        release = scratch / "torch"
        with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
            wheel.extractall(scratch, [path for path in wheel.namelist() if path.startswith(HEADERS)])
            libraries = [wheel.extract(f"torch/lib/{library}", scratch) for library in LIBRARIES]
        (release / "exports").write_text(output("nm", "--dynamic", "--defined-only", "--just-symbols", *libraries))
        shutil.move(release / "lib" / ALLOCATOR_LIBRARY, release)
        shutil.rmtree(release / "lib")
        return release.rename(kept)


def check_headers(version: str, include: Path) -> list[str]:
    """Returns the lines that the programs print."""
    major, minor = version.split(".")[:2]
    compiler: tuple[str | Path, ...] = (
        *(os.environ.get("CXX", "c++"), "-std=c++20", "-w", "-I", SOURCES),
        *(f"-I{ROOT / layer / part}" for layer in ("profiler", "runtime") for part in (".", "include", "internal")),
        *("-isystem", include, "-isystem", Path(sys.prefix) / "targets/x86_64-linux/include"),
        *("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", f"-DTORCH_MAJOR={major}", f"-DTORCH_MINOR={minor}"),
    )
    output(*compiler, "-fsyntax-only", "-fno-access-control", SOURCES / "autograd.cpp")
    with tempfile.TemporaryDirectory() as scratch:
        lines, program = [], Path(scratch) / "program"
        private = ("-fno-access-control", "-fno-strict-aliasing")
        for source in ("allocator.cpp", "backend.cpp", "host_allocator.cpp"):
            output(*compiler, *private, "-O1", SOURCES / source, "-o", program)
            lines += output(program).splitlines()
        return lines


def native_table(library: Path) -> list[str]:
    """For each slot of the native allocator's table, the mangled names of the function in it."""
    symbols = [line.split() for line in output("nm", "--defined-only", "--format=posix", library).splitlines()]
    begin, size = next((int(fields[2], 16), int(fields[3], 16)) for fields in symbols if fields[0] == NATIVE_TABLE)
    relative = re.findall(r"^(\w+) +\w+ R_X86_64_RELATIVE +(\w+)$", output("readelf", "-rW", library), re.MULTILINE)
    targets = {int(place, 16): int(target, 16) for place, target in relative}
    return [
        " ".join(fields[0] for fields in symbols if int(fields[2], 16) == targets.get(place))
        for place in range(begin + TABLE_HEADER, begin + size, WORD)
    ]


def library_faults(release: Path, expected: list[str]) -> Iterator[str]:
    table = native_table(release / ALLOCATOR_LIBRARY)
    exports = set((release / "exports").read_text().split())
    for line in expected:
        match line.split():
            case ["slots", count] if int(count) != len(table):
                yield f"the native allocator has {len(table)} slots, not {count}"
            case [method, slot] if method != "slots" and method not in table[int(slot)]:
                yield f"slot {slot} of the native allocator is not {method}"
            case [symbol] if symbol not in exports:
                yield f"no library exports {symbol}"


def faults_of(version: str, include: Path | None) -> list[str]:
    try:
        if include is not None:
            check_headers(version, include)
            return []
        release = fetch(version)
        return list(library_faults(release, check_headers(version, release / "include")))
    except subprocess.CalledProcessError as error:
        return [f"{Path(error.cmd[0]).name} failed, as it says above"]


def version_number(text: str) -> str:
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version such as 2.11 or 2.9.1")
    return text


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev check-torch", description=__doc__)
    parser.add_argument(
        "versions", nargs="*", type=version_number, metavar="VERSION", help="by default, all that Tidemark supports"
    )
    parser.add_argument("--include", type=Path, metavar="FOLDER", help="check only these headers, of one VERSION")
    arguments = parser.parse_args()
    if arguments.include and len(arguments.versions) != 1:
        parser.error("--include needs exactly one VERSION")

    status = 0
    for version in arguments.versions or known_versions():
        faults = faults_of(version, arguments.include)
        print(f"PyTorch {version}: {'; '.join(faults) or 'as assumed'}", flush=True)
        status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
