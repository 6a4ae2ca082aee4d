"""Replays tables of buffer lifetimes in minimalloc's CSV format, with the columns id, lower, upper and size."""

import csv
import json
from pathlib import Path

from children import ChildError, execute
from comparison import TIDEMARK
from samples import Results

# minimalloc's own tables are for a memory of 1 MiB. This makes it 16 GiB.
SCALE = 16_384
FIGURES = ("reserved_over_live", "third_pass_driver_calls")


def allocation_log(table: Path) -> str:
    """At each moment, the buffers that end are freed before those that begin are allocated."""
    events = []
    with table.open(newline="") as file:
        for pointer, row in enumerate(csv.DictReader(file), 1):
            begin, size = int(row["lower"]), int(row["size"]) * SCALE
            events += [(begin, True, pointer, size), (max(int(row["upper"]), begin + 1), False, pointer, size)]
    rows = (
        f"{'allocate' if begins else 'free'},{pointer:#x},{size},0\n" for _, begins, pointer, size in sorted(events)
    )
    return "Action,Pointer,Size,Stream\n" + "".join(rows)


def measure_tables(tidemark: Path, tables: list[Path], results: Results) -> None:
    """Nothing is timed, so this may run beside other work.

    It uses the host device. One stream's blocks are placed there as on a GPU, where a table takes seconds.
    """
    for table in tables:
        # A table that fails keeps its empty lists, so that it cannot drop out of a bar.
        footprints, calls = (results.samples[TIDEMARK][f"table/{table.name}/{figure}"] for figure in FIGURES)
        try:
            command = [str(tidemark), "replay", "/dev/stdin", "--device=host", "--passes=3", "--json"]
            report = json.loads(execute(command, text=allocation_log(table)))
        except (ChildError, KeyError, TypeError, ValueError) as error:
            results.failures[f"{TIDEMARK}, {table.name}"] = f"{type(error).__name__}: {error}"
            continue
        footprints.append(report["peak_reserved_bytes"] / report["peak_live_bytes"])
        calls.append(report["driver_calls"])
