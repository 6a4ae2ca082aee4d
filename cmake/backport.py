"""Makes a bundled library that GCC 14 built load beside GCC 12's libstdc++, the newest that the wheel's tag promises.

The toolchain's cpptrace is such a library. It needs one newer function, which a small library of ours then supplies.
"""

import os
import struct
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile

FUNCTION, VERSION = "__cxa_call_terminate", "CXXABI_1.3.15"
SOURCE = Path(__file__).with_name("call_terminate.cpp")


def drop_version_requirement(library: Path, version: str) -> None:
    """The loader refuses a library that lists a missing version, even if no symbol has it. patchelf cannot unlist one.

    Each needed file has an Elf64_Verneed, which heads a linked list of Elf64_Vernaux. The links are relative offsets.
    """
    with library.open("r+b") as file:

        def write(offset: int, layout: str, value: int) -> None:
            file.seek(offset)
            file.write(struct.pack(layout, value))

        section = ELFFile(file).get_section_by_name(".gnu.version_r")  # type: ignore[no-untyped-call]
        head = section["sh_offset"]
        for needed, entries in section.iter_versions():
            link, distance = head + 8, needed["vn_aux"]  # where the link to this entry is, and its value
            position = head + distance
            for entry in entries:
                if entry.name == version:
                    write(link, "<I", distance + entry["vna_next"] if entry["vna_next"] else 0)
                    write(head + 2, "<H", needed["vn_cnt"] - 1)
                    return
                link, distance = position + 12, entry["vna_next"]
                position += distance
            head += needed["vn_next"]


def backport(library: Path) -> Path:
    """Changes `library` in place, and returns the library that it now needs, which is made beside it."""
    supplier = library.with_name("libcall_terminate.so")
    subprocess.run([os.environ["CXX"], "-shared", "-fPIC", "-s", SOURCE, "-o", supplier], check=True)
    subprocess.run(["patchelf", "--clear-symbol-version", FUNCTION, "--add-needed", supplier.name, library], check=True)
    drop_version_requirement(library, VERSION)
    return supplier
