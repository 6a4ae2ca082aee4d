"""Each program, unchanged, gets the right verdict from `tidemark run`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from expectations import Command
from record_programs import JOBS, RUNS, record_and_judge
from requirements import is_installed

pytestmark = pytest.mark.gpu


def case(run):
    marks = [pytest.mark.needs(package) for package in run.program.packages]
    if run.program.command is Command.NVCC:
        marks.append(pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed"))
    return pytest.param(run, marks=marks, id=str(run))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@pytest.fixture(scope="module")
def outcomes(request, prefix, folder):
    """Starts all the selected runs, several at a time, as most of a run goes on its imports."""
    selected = [item.callspec.params["run"] for item in request.session.items if item.path == request.path]
    runs = [run for run in selected if all(map(is_installed, run.program.packages))]
    pool = ThreadPoolExecutor(JOBS)
    yield {run: pool.submit(record_and_judge, prefix / "bin/tidemark", run, folder) for run in runs}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("run", [case(run) for run in RUNS])
def test_verdict(outcomes, folder, run):
    differences = outcomes[run].result()
    print(run.log(folder).read_text(errors="replace"))
    assert differences == []
