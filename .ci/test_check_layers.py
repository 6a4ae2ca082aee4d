import tempfile
import unittest
from pathlib import Path

from check_layers import ORDER_FILE, violations

ORDER = """\
# A comment.
profiler/src/base  # another
  profiler/internal/tidemark/*.hpp
profiler/src/model
  profiler/internal/tidemark/model.hpp
profiler/src
profiler/cli

runtime/src/device
runtime/src/device/cuda
runtime/src
runtime/tools/replay
ops/src
viewer/src
"""
HEADERS = (
    "profiler/include/tidemark/call.hpp",
    "profiler/internal/tidemark/fork.hpp",
    "profiler/internal/tidemark/model.hpp",
    "profiler/src/base/locks.hpp",
    "profiler/src/model/table.hpp",
    "profiler/cli/arguments.hpp",
    "runtime/include/tidemark/stream.hpp",
    "runtime/src/device/pages.hpp",
    "runtime/src/device/cuda/driver.hpp",
    "tests/support/process.hpp",
)
PUBLIC = "runtime/include/tidemark/new.hpp"


def check(source: str, include: str) -> list[str]:
    """What the check says of a small project in which `source` has that include on its second line."""
    with tempfile.TemporaryDirectory() as root:
        for name, text in {**dict.fromkeys(HEADERS, ""), ORDER_FILE: ORDER, source: f"\n#include {include}\n"}.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return list(violations(Path(root)))


class LayerCheck(unittest.TestCase):
    def test_allows(self) -> None:
        for source, include in (
            ("runtime/src/a.cpp", '"tidemark/call.hpp"'),
            ("runtime/tools/replay/a.cpp", '"device/pages.hpp"'),
            ("runtime/src/a.cpp", '"tidemark/fork.hpp"'),
            ("runtime/src/a.cpp", "<cuda.h>"),
            ("profiler/src/model/a.cpp", '"model/table.hpp"'),
            ("profiler/src/model/a.cpp", '"base/locks.hpp"'),
            ("profiler/src/model/a.cpp", '"tidemark/model.hpp"'),
            ("profiler/internal/tidemark/model.hpp", '"tidemark/fork.hpp"'),
            ("ops/src/a.cu", '"tidemark/stream.hpp"'),
            ("tests/a.cpp", '"base/locks.hpp"'),
            (PUBLIC, "<string_view>"),
            (PUBLIC, '"tidemark/call.hpp"'),
            ("runtime/include/tidemark/cuda.hpp", "<cuda_runtime_api.h>"),
            ("runtime/include/tidemark/flatbuffers.hpp", "<flatbuffers/flatbuffers.h>"),
        ):
            with self.subTest(source=source, include=include):
                self.assertEqual(check(source, include), [])

    def test_refuses(self) -> None:
        for source, include, reason in (
            ("profiler/src/a.cpp", "<tidemark/stream.hpp>", "profiler/ may not use runtime/"),
            ("profiler/src/a.cpp", '"../../runtime/src/device/pages.hpp"', "profiler/ may not use runtime/"),
            ("viewer/src/a.cpp", '"tidemark/stream.hpp"', "viewer/ may not use runtime/"),
            ("runtime/src/a.cpp", '"support/process.hpp"', "runtime/ may not use tests/"),
            ("runtime/src/a.cpp", '"base/locks.hpp"', "private to profiler/src/"),
            ("viewer/src/a.cpp", '"cli/arguments.hpp"', "private to profiler/cli/"),
            (PUBLIC, '"device/pages.hpp"', "private to runtime/src/"),
            (PUBLIC, '"tidemark/fork.hpp"', "not installed"),
            (PUBLIC, "<cuda.h>", "only the standard library"),
            (PUBLIC, "<fmt/format.h>", "only the standard library"),
            (PUBLIC, "<prometheus/exposer.h>", "only the standard library"),
        ):
            with self.subTest(source=source, include=include):
                [message] = check(source, include)
                self.assertRegex(message, f"^{source}:2: .*{reason}")

    def test_refuses_an_include_against_the_inner_order(self) -> None:
        for source, include, lower, higher in (
            ("profiler/src/base/a.cpp", '"model/table.hpp"', "src/base", "src/model"),
            ("profiler/src/base/a.cpp", '"../model/table.hpp"', "src/base", "src/model"),
            ("profiler/src/base/a.cpp", '"tidemark/model.hpp"', "src/base", "src/model"),
            ("profiler/internal/tidemark/fork.hpp", '"tidemark/model.hpp"', "src/base", "src/model"),
            ("profiler/src/model/a.hpp", '"cli/arguments.hpp"', "src/model", "cli"),
            ("runtime/src/device/a.cpp", '"device/cuda/driver.hpp"', "src/device", "src/device/cuda"),
        ):
            with self.subTest(source=source, include=include):
                [message] = check(source, include)
                self.assertRegex(message, rf"^{source}:2: .*: \w+/{lower}/ is below \w+/{higher}/ in ")

    def test_refuses_a_folder_that_is_not_listed(self) -> None:
        for source in ("profiler/src/new/a.cpp", "profiler/src/base/new/a.hpp", "runtime/internal/tidemark/a.hpp"):
            with self.subTest(source=source):
                self.assertEqual(check(source, "<string>"), [f"{source}: it belongs to no folder in {ORDER_FILE}"])
