"""What all the Python tests share. They run from libexec/tidemark/pytest/, in a build tree or a package."""

import re
from pathlib import Path

import pytest
from interpreters import VERSIONS, find_interpreter
from requirements import require_gpu, require_package

# A line of the summary that pytest.ini asks for. A skip by a mark on a whole file has no line number.
SKIPPED = re.compile(r"^SKIPPED \[(\d+)\] (.+?)(?::(\d+))?: (.*)$", re.MULTILINE)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        require_gpu()
    for mark in item.iter_markers("needs"):
        require_package(*mark.args)


@pytest.fixture(scope="session")
def prefix():
    """The folder that holds bin/, lib/ and share/."""
    return Path(__file__).resolve().parents[3]


@pytest.fixture(scope="session", params=VERSIONS)
def every_python(request):
    """The path of each supported CPython in turn. It has no packages: put share/tidemark/python on its PYTHONPATH."""
    return find_interpreter(request.param)


@pytest.fixture
def adopt_cases(request):
    """Takes what an inner pytest printed before it ended well, and reports each case it skipped as a skip of ours."""

    def adopt(printed):
        test = request.node
        skips = [where_and_why for count, *where_and_why in SKIPPED.findall(printed) for _ in range(int(count))]
        totals = {outcome: int(count) for count, outcome in re.findall(r"(\d+) (\w+)", printed.splitlines()[-1])}
        assert len(skips) == totals.get("skipped", 0), printed
        for index, (path, line, reason) in enumerate(skips):
            name, why = f"{test.nodeid}::skip{index}", (path, int(line or 1), reason)
            test.ihook.pytest_runtest_logreport(
                report=pytest.TestReport(name, test.location, {}, "skipped", why, "call")
            )
        if "passed" not in totals:
            pytest.skip("all its cases were skipped")

    return adopt
