"""The report of a recording, from the `tidemark` command that comes with the package."""

import html
import json
import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from tidemark._errors import InvalidInputError, SystemCallError
from tidemark._library import PREFIX

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_BAD_INPUT = 2  # the command's exit status


@dataclass(frozen=True)
class Finding:
    """Something that is wrong with the program, or with its recording. What is not known is None."""

    kind: str  #: such as "leak" or "oom"
    severity: str  #: "error" or "warning"
    what: str
    detail: str
    file: str | None
    line: int | None
    function: str
    source: str  #: the text of the line
    label: str
    scopes: str  #: such as "step/forward"
    held_by: str | None
    advice: tuple[str, ...]
    bytes: int | None
    seconds: float | None
    processes: str | None = None  #: in a report of several recordings: "rank 3 and 7 more"


@dataclass(frozen=True)
class Owner:
    """The memory that one site has allocated."""

    bytes: int
    blocks: int
    file: str | None
    line: int | None
    function: str
    source: str
    label: str
    scopes: str


@dataclass(frozen=True)
class Peak:
    """The most that was live at once on one device."""

    device: str
    bytes: int
    at_seconds: float
    step: int | None
    categories: Mapping[str, int]  #: bytes of "parameters", "gradients" and so on
    owners: tuple[Owner, ...]  #: the most bytes first


_Row = TypeVar("_Row", Finding, Owner, Peak)


def _typed(kind: type[_Row], row: Mapping[str, Any], **converted: object) -> _Row:
    values: dict[str, Any] = {field.name: row[field.name] for field in fields(kind) if field.name in row}
    values.update(converted)
    return kind(**values)


def _absolute(path: _Path) -> str:
    """So that no name reads as an option or a process id, and a later change of folder does no harm."""
    try:
        name = os.fsdecode(path)
    except TypeError:
        raise InvalidInputError(f"{path!r} is not the path of a recording") from None
    if not name or "\0" in name:
        raise InvalidInputError(f"{name!r} is not the path of a recording")
    return str(Path(name).absolute())


class Report:
    """What `tidemark report` says. `str` gives its text, and a notebook shows its page.

    The text and the page are made when they are first asked for, so the recordings must still be there.
    """

    def __init__(self, paths: Iterable[_Path]) -> None:
        self._paths = [_absolute(path) for path in paths]
        if not self._paths:
            raise InvalidInputError("there is no recording to report on")
        #: The document of `tidemark report --json`.
        self.json: dict[str, Any] = json.loads(self._run("--json"))
        #: The most serious first. Those of several recordings are merged.
        self.findings = tuple(_typed(Finding, row, advice=tuple(row["advice"])) for row in self.json["findings"])
        #: One for each device, the highest first. Of several recordings, they are those of `json["detail_of"]`.
        self.peaks = tuple(
            _typed(Peak, row, owners=tuple(_typed(Owner, owner) for owner in row["owners"]))
            for row in self.json.get("detail", self.json)["peaks"]
        )

    @cached_property
    def html(self) -> str:
        """The page of `tidemark report --html`."""
        return self._run("--html", "-")

    @cached_property
    def _text(self) -> str:
        return self._run().rstrip("\n")

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        whose = repr(self._paths[0]) if len(self._paths) == 1 else f"{len(self._paths)} recordings"
        return f"<tidemark.Report of {whose}, with findings: {', '.join(one.kind for one in self.findings) or 'none'}>"

    def _repr_html_(self) -> str:
        # The sandbox gives the page an origin of its own, so it can reach nothing of the notebook's.
        return (
            '<iframe sandbox="allow-scripts" title="Tidemark report" style="width: 100%; height: 900px; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def _run(self, *options: str) -> str:
        command = [str(PREFIX / "bin/tidemark"), "report", *options, *self._paths]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except OSError as error:
            raise SystemCallError(f"cannot run {command[0]}: {error.strerror}") from None
        if done.returncode == 0:
            return done.stdout.decode(errors="replace")
        message = done.stderr.decode(errors="replace").strip().removeprefix("tidemark report: ")
        if done.returncode == _BAD_INPUT:
            raise InvalidInputError(message)
        raise SystemCallError(message or f"tidemark report ended with status {done.returncode}")


def report(path: _Path | Iterable[_Path], *more: _Path) -> Report:
    """Reads a recording or a PyTorch snapshot, or those of all of a job's ranks, and waits until that is done.

    Raises InvalidInputError for a file that cannot be read as one, and SystemCallError if the command fails otherwise.
    """
    if isinstance(path, str | bytes) or not isinstance(path, Iterable):
        return Report([path, *more])
    return Report([*path, *more])
