import contextlib
import io
import json
import shutil
import tempfile
import unittest
from pathlib import Path

from tidy import main

CLEAN = "namespace {\nint one() { return 1; }\n}\n"


def lint(*texts: str) -> tuple[bool, str]:
    """The verdict and the output for a folder of 0.cpp, 1.cpp and so on, under the project's checks."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as output:
        root = Path(folder).resolve()
        shutil.copy(Path(__file__).parent.parent / ".clang-tidy", root)
        (root / "names.hpp").write_text("#pragma once\nnamespace names {\nint get();\n}\n")
        sources = [root / f"{number}.cpp" for number in range(len(texts))]
        for source, text in zip(sources, texts, strict=True):
            source.write_text(text)
        commands = [{"directory": folder, "file": str(s), "command": f"c++ -o t.dir/o -c {s}"} for s in sources]
        (root / "compile_commands.json").write_text(json.dumps(commands))
        return main(root, sources), output.getvalue()


class Tidy(unittest.TestCase):
    def assert_finds(self, pattern: str, *texts: str) -> None:
        passed, output = lint(*texts)
        self.assertFalse(passed)
        self.assertRegex(output, pattern)

    def test_clean_files_pass_in_silence(self) -> None:
        self.assertEqual(lint(CLEAN, CLEAN.replace("one", "other")), (True, ""))

    def test_files_that_only_clash_pass(self) -> None:
        self.assertEqual(lint(CLEAN, CLEAN), (True, ""))

    def test_the_analyser_sees_every_file(self) -> None:
        faulty = "namespace {\nint crash() { int* p = nullptr; return *p; }\n}\n"
        self.assert_finds(r"0\.cpp:2:.*NullDereference", faulty, CLEAN)
        self.assert_finds(r"1\.cpp:2:.*NullDereference", CLEAN, faulty)

    def test_a_neighbour_does_not_hide_an_unused_name(self) -> None:
        unused = '#include "names.hpp"\nusing names::get;\n'
        used = unused + "namespace {\nint call() { return get(); }\n}\n"
        self.assert_finds(r"0\.cpp:2:.*unused-using-decls", unused, used)
        self.assert_finds(r"1\.cpp:2:.*unused-using-decls", used, unused)

    def test_a_file_may_not_lean_on_the_one_built_before_it(self) -> None:
        self.assert_finds(r"1\.cpp:2:.*undeclared", CLEAN, "namespace {\nint two() { return one() + 1; }\n}\n")
