"""Runs clang-tidy on the files that it is given, with the commands in build/compile_commands.json.

Most of a file's time goes on the headers that it shares with its neighbours, so those are checked as one text. The
text is pasted together and not #included, because the analyser and several checks look only at the main file. If
clang-tidy objects, the batch is halved until it passes or one file is left, so every report is of a file alone.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AFTER_TARGET = re.compile(r"\.dir/.*")  # a command ends with -o TARGET.dir/OBJECT -c SOURCE
USING_OR_ALIAS = re.compile(r"^ *(?:using [\w:]*::|namespace (?=\w+ =))(\w+)(?:;| =)", re.MULTILINE)


def has_idle_name(source: Path) -> bool:
    """Whether it brings in a name and never mentions it again, which a neighbour's use of that name would hide."""
    text = source.read_text(encoding="utf-8")
    return any(len(re.findall(rf"\b{name}\b", text)) == 1 for name in USING_OR_ALIAS.findall(text))


def batches(build: Path, sources: Iterable[Path]) -> list[list[Path]]:
    """Groups the files that share a folder, a target and flags. The largest come first, to keep all cores busy."""
    flags = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        flags[Path(entry["file"]).resolve()].append(AFTER_TARGET.sub("", entry["command"]))
    groups = defaultdict(list)
    # Against the build's order, so that a file cannot lean on a neighbour's declarations in both.
    for source in sorted(sources, reverse=True):
        alone = source not in flags or has_idle_name(source)
        groups[source if alone else source.parent, str(flags.get(source))].append(source)
    return sorted(groups.values(), key=lambda group: -sum(source.stat().st_size for source in group))


def check_together(build: Path, batch: list[Path]) -> str:
    """What clang-tidy objects to. The text stands in for the first file, and so gets its flags and configuration."""
    with tempfile.TemporaryDirectory() as folder:
        text, overlay = Path(folder, "text"), Path(folder, "overlay")
        text.write_bytes(b"\n".join(source.read_bytes() for source in batch))
        stand_in = {"type": "file", "name": str(batch[0]), "external-contents": str(text)}
        overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [stand_in]}))
        command = ["clang-tidy", "--quiet", f"-p={build}", f"--vfsoverlay={overlay}", str(batch[0])]
        result = subprocess.run(command, capture_output=True, text=True)
    return f"{result.stdout}{result.stderr}{batch[0]}: status {result.returncode}\n" if result.returncode else ""


def check(build: Path, batch: list[Path]) -> str:
    objections = check_together(build, batch)
    if not objections or len(batch) == 1:
        return objections
    half = len(batch) // 2
    return check(build, batch[:half]) + check(build, batch[half:])


def main(build: Path, sources: Iterable[Path]) -> bool:
    """Prints the objections, and returns whether there were none."""
    passed = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for objections in pool.map(lambda batch: check(build, batch), batches(build, sources)):
            print(objections, end="", flush=True)
            passed &= not objections
    return passed


if __name__ == "__main__":
    sys.exit(not main(Path(__file__).parent.parent / "build", (Path(name).resolve() for name in sys.argv[1:])))
