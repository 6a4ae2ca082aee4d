#!/usr/bin/env python3
"""Write the tables of the results in benchmarks/results/ into the docs.

In a page, a table goes between the lines `<!-- results: NAME -->` and `<!-- end of results -->`. It is left empty
while its file of results is missing.
"""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path

import allocator_comparison
import buffer_comparison
import compare_drop_in
import compare_overflow
import op_comparison
import run_comparison
import training_comparison
from samples import Results, load

HERE = Path(__file__).resolve().parent
BLOCK = re.compile(r"^(<!-- results: (\S+) -->\n).*?^(<!-- end of results -->)$", re.MULTILINE | re.DOTALL)

# For each name in a marker, the file of results and what to show of it.
TABLES: dict[str, tuple[str, Callable[[Results], str]]] = {
    "allocator": ("allocator.json", allocator_comparison.figures),
    "allocator-details": ("allocator.json", allocator_comparison.details),
    "ranking": ("allocator.json", allocator_comparison.ranking),
    "allocator-bars": ("allocator.json", allocator_comparison.format_allocator_comparison),
    "other-models": ("other-models.json", allocator_comparison.footprints),
    "training": ("training.json", training_comparison.figures),
    "tensors": ("allocator.json", allocator_comparison.under_pytorch),
    "drop-in": ("drop-in.json", compare_drop_in.format_drop_in_comparison),
    "overflow": ("overflow.json", compare_overflow.format_overflow_comparison),
    "run": ("run.json", run_comparison.figures),
    "buffers": ("buffers.json", buffer_comparison.figures),
    "ops": ("ops.json", op_comparison.figures),
}


def render(block: re.Match[str]) -> str:
    opening, name, closing = block.groups()
    if name not in TABLES:
        sys.exit(f"there is no table named {name}; there are {', '.join(TABLES)}")
    file, show = TABLES[name]
    path = HERE / "results" / file
    if not path.exists():
        return f"{opening}{closing}"
    results = load(path)
    results.versions.pop("Tidemark", None)  # the manual is of one version
    return f"{opening}\n{show(results)}\n\n{closing}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a page is out of date")
    arguments = parser.parse_args()

    status = 0
    for page in sorted((HERE.parent / "docs").rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        rendered = BLOCK.sub(render, text)
        if rendered == text:
            continue
        if arguments.check:
            print(f"{page.relative_to(HERE.parent)} is out of date: run benchmarks/render_results.py", file=sys.stderr)
            status = 1
        else:
            page.write_text(rendered, encoding="utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main())
