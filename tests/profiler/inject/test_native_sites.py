"""The sites of a native program's driver calls, with and without debug information."""

import re
import shutil
import subprocess

import pytest
from inject_support import MIB, Program, watched


@pytest.fixture
def run_native(prefix, tmp_path):
    def run(*strip_options, **variables):
        program = Program(prefix, tmp_path)
        executable = shutil.copy(prefix / "libexec/tidemark/inject_native_program", tmp_path / "native")
        if strip_options:
            if shutil.which("strip") is None:
                pytest.skip("strip is not installed")
            subprocess.run(["strip", *strip_options, executable], check=True)
        environment = watched(prefix, program.recording) | variables
        subprocess.run([executable, program.driver], env=environment, timeout=60, check=True)
        return program.report()

    return run


@pytest.mark.parametrize("stacks", ["0", "1"])
def test_a_leak_and_a_loops_copies_have_their_lines(run_native, stacks):
    found = run_native(TIDEMARK_STACKS=stacks)
    [leak], [held], [copies] = found["leaks"], found["held"], found["locality"]
    assert (leak["bytes"], held["bytes"]) == (320 * MIB, 300 * MIB)
    assert (leak["function"].partition("(")[0], held["function"]) == ("step", "main")
    assert leak["file"].endswith("native_program.cpp")
    assert (copies["line"], copies["verdicts"]) == (leak["line"] + 1, {"repeated_pageable_copy": 40})
    assert leak["source"] in ("thrust::allocate(8 << 20);", "")  # a package comes without the source


def test_without_debug_information_a_site_is_an_offset_in_a_function(run_native):
    found = run_native("--strip-debug")
    [leak], [held] = found["leaks"], found["held"]
    assert re.fullmatch(r"step\+0x[0-9a-f]{1,2}", leak["function"])
    assert held["function"].startswith("main+0x")


def test_without_symbols_a_site_is_an_offset_in_the_file(run_native):
    found = run_native("--strip-all")
    assert {row["function"].partition("+")[0] for row in found["leaks"] + found["held"]} == {"native"}
