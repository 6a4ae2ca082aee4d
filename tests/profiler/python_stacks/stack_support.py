"""Runs programs that use probe.py, and reads what they recorded."""

import json
import os
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PREFIX = HERE.parents[3]


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
    return path


def report_of(recording):
    return json.loads(subprocess.check_output([PREFIX / "bin/tidemark", "report", "--json", recording]))


@dataclass
class Run:
    folder: Path
    printed: str

    def owners(self, recording="run.tidemark"):
        """By label."""
        peaks = report_of(self.folder / recording)["peaks"]
        return {owner["label"]: owner for peak in peaks for owner in peak["owners"]}

    def sites(self):
        """The name of the file, and the line, that each label is filed under."""
        return {label: (Path(owner["file"]).name, owner["line"]) for label, owner in self.owners().items()}

    def recorded_stacks(self, recording="run.tidemark"):
        """Each from the caller of `probe` outwards."""
        stacks = {}
        for label, owner in self.owners(recording).items():
            stack = [[frame["file"], frame["line"], frame["function"]] for frame in owner["stack"]]
            stacks[label] = stack[[function for *_, function in stack].index("probe") + 1 :]
        return stacks

    def true_stacks(self):
        return json.loads((self.folder / "stacks.json").read_text())


def run(python, folder, *arguments, stdin=None, path=()):
    """In `folder`, whose site-packages gets the probe, so that it is a library. The program must end well."""
    packages = folder / "site-packages"
    packages.mkdir(exist_ok=True)
    shutil.copy(HERE / "probe.py", packages)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [*path, packages, PREFIX / "share/tidemark/python"])),
        "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode"),
        "PYTHONUTF8": "1",
        "PROBE_FOLDER": str(folder),
    }
    result = subprocess.run(
        [python, *arguments], cwd=folder, env=environment, input=stdin, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, "")
    return Run(folder, result.stdout)


def run_source(python, folder, source):
    return run(python, folder, write(folder / "program.py", source))
