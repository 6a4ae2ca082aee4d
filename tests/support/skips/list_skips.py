"""Says what the Python tests skipped and why, from a folder of JUnit files. CTest runs it after the last test."""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

entries_by_reason = defaultdict(Counter)
for results in sorted(Path(sys.argv[1]).glob("*.xml")):
    for skip in ElementTree.parse(results).iter("skipped"):
        entries_by_reason[skip.get("message")][results.stem] += 1

if entries_by_reason:
    print("\nThe following Python tests were skipped:")
for reason, entries in sorted(entries_by_reason.items()):
    print(f"\t{entries.total():3} - {reason}")
    print("\t      in", ", ".join(f"{entry} ({count})" for entry, count in entries.items()))
