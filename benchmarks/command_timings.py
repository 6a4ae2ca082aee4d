"""Times the `tidemark` command beside PyTorch's _memory_viz.py, from the start of the process to its end."""

import sys
import tempfile
import time
from pathlib import Path

from children import ChildError, execute
from comparison import MEMORY_VIZ, TIDEMARK
from samples import Results

# The bundled trace that each input is made from.
INPUTS = {"16,000 events": "resnet50_train", "160,000 events": "llama_generate"}
# Tidemark's arguments, and those of the nearest thing that _memory_viz.py does. That reads only snapshots.
TASKS = {
    "summarise a snapshot": ("report {snapshot}", "stats {snapshot}"),
    "summarise a recording": ("report {recording}", "stats {snapshot}"),
    "make a page of a snapshot": ("report {snapshot} --html {output}", "trace_plot {snapshot} -o {output}"),
    "list a snapshot's events": ("export {snapshot} --format csv -o -", "trace {snapshot}"),
    "list a recording's events": ("export {recording} --format csv -o -", "trace {snapshot}"),
}


def time_task(command: list[str | Path], arguments: str, files: dict[str, Path]) -> float:
    start = time.perf_counter()
    execute([*command, *(word.format(**files) for word in arguments.split())])
    return 1e3 * (time.perf_counter() - start)


def measure_commands(prefix: Path, torch: Path | None, results: Results) -> None:
    tidemark = prefix / "bin/tidemark"
    commands: dict[str, list[str | Path]] = {TIDEMARK: [tidemark]}
    if torch:
        # As a script it does not import PyTorch, which would take most of its time.
        commands[MEMORY_VIZ] = [sys.executable, torch / "cuda/_memory_viz.py"]
    for size, trace in INPUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            files = {name: Path(folder, name) for name in ("recording", "snapshot", "output")}
            log = prefix / f"share/tidemark/traces/{trace}.csv.zst"
            try:
                execute([tidemark, "replay", log, "--device=host", "--record", files["recording"]])
                execute([tidemark, "export", files["recording"], "--format=snapshot", "-o", files["snapshot"]])
                for task, arguments in TASKS.items():
                    for (name, command), words in zip(commands.items(), arguments, strict=False):
                        results.samples[name][f"command/{task}, {size}/ms"].append(time_task(command, words, files))
            except ChildError as error:
                results.failures[f"The command, on {size}"] = str(error)
