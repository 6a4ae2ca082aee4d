"""The samples that a benchmark gathers, the machine that they come from, and the JSON file that keeps both."""

import argparse
import importlib.metadata
import json
import math
import os
import re
import statistics
import subprocess
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Results:
    device: str = ""
    processor: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    traces: list[str] = field(default_factory=list)
    rounds: int = 0
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    # By contender, then by "CASE/FIGURE"; one for each round.
    samples: dict[str, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    def median(self, contender: str, key: str) -> float | None:
        samples = self.samples.get(contender, {}).get(key)
        return statistics.median(samples) if samples else None

    def medians(self, contender: str, keys: list[str]) -> list[float]:
        """Empty unless all were measured, so that a failure cannot improve a result by dropping out of it."""
        values = [value for key in keys if (value := self.median(contender, key)) is not None]
        return values if len(values) == len(keys) else []

    def cases(self, prefix: str, figure: str) -> dict[str, str]:
        """The keys "PREFIX/CASE/FIGURE" that any contender has samples of, by their case."""
        pattern = re.compile(f"{re.escape(prefix)}/(.+)/{re.escape(figure)}")
        matches = (pattern.fullmatch(key) for samples in self.samples.values() for key in samples)
        return {match[1]: match[0] for match in matches if match}

    def per_trace(self, key: str) -> list[str]:
        return [key.format(trace) for trace in self.traces]


@dataclass(frozen=True)
class Estimate:
    """A mean, and half the width of its 95% confidence interval."""

    value: float
    margin: float

    def interval(self, form: str) -> str:
        return f"{self.value - self.margin:{form}} to {self.value + self.margin:{form}}"


def estimate(values: list[float]) -> Estimate:
    # Student's t, by its series in the degrees of freedom. From 2 of those, it is within 1%.
    terms = (1.96, 2.372, 2.823, 2.556, 1.590)
    t = sum(term / (len(values) - 1) ** power for power, term in enumerate(terms))
    return Estimate(statistics.mean(values), t * statistics.stdev(values) / math.sqrt(len(values)))


def output_of(*command: str | Path) -> str:
    """Empty if the program is not there or fails, as nvidia-smi does without a GPU."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def describe_machine(results: Results, prefix: Path) -> None:
    """Enters the processor and the versions. `prefix` has bin/tidemark."""
    models = re.findall(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    results.processor = f"{os.cpu_count()} CPUs of {models[0]}"
    versions = {
        "Tidemark": output_of(prefix / "bin/tidemark", "--version").removeprefix("tidemark "),
        "driver": output_of("nvidia-smi", "--id=0", "--query-gpu=driver_version", "--format=csv,noheader"),
    }
    with suppress(importlib.metadata.PackageNotFoundError):
        versions["PyTorch"] = importlib.metadata.version("torch")
    results.versions = {name: version for name, version in versions.items() if version} | results.versions


def add_json_option(parser: argparse.ArgumentParser) -> None:
    def output_file(text: str) -> Path:
        path = Path(text)
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise argparse.ArgumentTypeError(f"cannot write {path}")
        return path

    parser.add_argument(
        "--json", type=output_file, metavar="FILE", help="also write the device, the versions and every sample here"
    )


def save(results: Results, path: Path) -> None:
    """The file stays small and diffs well: a figure's samples share a line, with six significant digits each."""

    def one_line(numbers: re.Match[str]) -> str:
        return f"[{', '.join(f'{number:.6g}' for number in json.loads(numbers[0]))}]"

    path.write_text(re.sub(r"\[\n[-+.,\de\s]+\]", one_line, json.dumps(vars(results), indent=1)) + "\n")


def load(path: Path) -> Results:
    return Results(**json.loads(path.read_text()))
