"""Runs a file of cases for `find_holders`. It needs no package, so that any Python can run it."""

import gc
import sys

import tidemark
from tidemark._watch import holders


def run_cases():
    """Records to the file that the first argument names, and prints each case's name once it has passed."""
    cases = sys.modules["__main__"]
    holders._SEARCH_SECONDS = 60  # so that a busy machine finds the same
    with tidemark.Profiler(record=sys.argv[1]):
        for name in [name for name in vars(cases) if name.startswith("case_")]:
            getattr(cases, name)()
            cases.kept = None
            gc.collect()
            print(name)
