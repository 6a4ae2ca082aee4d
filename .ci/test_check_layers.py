import tempfile
import unittest
from pathlib import Path

from check_layers import violations

HEADERS = (
    "profiler/include/tidemark/call.hpp",
    "profiler/internal/tidemark/fork.hpp",
    "profiler/src/base/locks.hpp",
    "runtime/include/tidemark/stream.hpp",
    "runtime/src/device/pages.hpp",
    "tests/support/process.hpp",
)
PUBLIC = "runtime/include/tidemark/new.hpp"


def check(source: str, include: str) -> list[str]:
    """What the check says of a small project in which `source` has that include on its second line."""
    with tempfile.TemporaryDirectory() as root:
        for name, text in {**dict.fromkeys(HEADERS, ""), source: f"\n#include {include}\n"}.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return list(violations(Path(root)))


class LayerCheck(unittest.TestCase):
    def test_allows(self) -> None:
        for source, include in (
            ("runtime/src/a.cpp", '"tidemark/call.hpp"'),
            ("runtime/src/replay/a.cpp", '"device/pages.hpp"'),
            ("runtime/src/a.cpp", '"tidemark/fork.hpp"'),
            ("runtime/src/a.cpp", "<cuda.h>"),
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
            (PUBLIC, '"device/pages.hpp"', "private to runtime/src/"),
            (PUBLIC, '"tidemark/fork.hpp"', "not installed"),
            (PUBLIC, "<cuda.h>", "only the standard library"),
            (PUBLIC, "<fmt/format.h>", "only the standard library"),
            (PUBLIC, "<prometheus/exposer.h>", "only the standard library"),
        ):
            with self.subTest(source=source, include=include):
                [message] = check(source, include)
                self.assertRegex(message, f"^{source}:2: .*{reason}")
