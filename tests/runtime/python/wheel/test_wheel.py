"""The wheel, in a clean virtual environment that knows nothing of the build tree or the toolchain."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[4]
BUILD = Path(os.environ.get("TIDEMARK_BUILD", SOURCE / "build"))
TOOLCHAIN = Path(sys.prefix)


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return Path(output(SOURCE / "cmake/make_wheel.py", BUILD, tmp_path_factory.mktemp("dist")).strip())


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    made = tmp_path_factory.mktemp("a home")
    output(sys.executable, "-m", "venv", "--without-pip", made / "venv")
    output(sys.executable, "-m", "pip", "--python", made / "venv", "install", "--no-index", "--no-compile", wheel)
    return made


@pytest.fixture(scope="module")
def binaries(home):
    files = [path for path in (home / "venv/lib").rglob("tidemark/**/*") if path.is_file()]
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


@pytest.fixture(scope="module")
def run(home):
    variables = {"PATH": f"{home}/venv/bin:/usr/bin:/bin", "TIDEMARK_DEVICE": "host:0"}
    return lambda *command: output(*command, env=variables, cwd=home)


def test_it_serves_every_python_and_has_what_it_needs(wheel):
    assert re.fullmatch(r"tidemark-[\d.]+-py3-none-manylinux_2_35_x86_64\.whl", wheel.name)
    names = zipfile.ZipFile(wheel).namelist()
    modules = {f"tidemark/_prefix/lib/libtidemark_{name}.so" for name in ("inject", "torch")}
    assert {"tidemark/py.typed", *modules} <= set(names)
    assert "tidemark/_prefix/share/tidemark/python/startup/sitecustomize.py" in names
    assert not [name for name in names if re.search("openblas|tidemark_ops|__pycache__", name)]
    for licence in ("LICENSE", "licenses/README", "licenses/zstd/", "licenses/prometheus-cpp/"):
        assert any(f".dist-info/licenses/{licence}" in name for name in names)


def test_the_machines_cxx_runtime_has_all_that_it_needs(binaries, run):
    """`./dev consumers` checks the tag itself, with auditwheel."""
    assert not [path for path in binaries if "libstdc++" in path.name]
    missing = re.findall("undefined symbol.*|.*not found", run("sh", "-c", 'ldd -r "$@" 2>&1', "sh", *binaries))
    # Only Python loads these two. A C++ program may load any of the others.
    from_the_interpreter = re.compile(r"undefined symbol: _?Py.*/libtidemark_(frameworks|python)\.so")
    assert not [line for line in missing if not from_the_interpreter.match(line)]


def test_no_file_leads_to_the_build_tree_or_the_toolchain(binaries, run):
    loaded = run("ldd", *(path for path in binaries if "tidemark" in path.name))
    assert "libtidemark_profiler" in loaded
    assert not [place for place in ("not found", SOURCE, BUILD, TOOLCHAIN) if str(place) in loaded]
    assert not re.findall(r"R(?:UN)?PATH.*[\[:]/.*", output("readelf", "--dynamic", *binaries))


def test_the_example_records_and_the_command_reports(home, run):
    shutil.copy(SOURCE / "examples/python/find_a_leak.py", home)
    assert run("python", "find_a_leak.py", "run.tidemark").startswith("host:0: 20 MiB are live")
    (leak,) = json.loads(run("tidemark", "report", "--json", "run.tidemark"))["leaks"]
    assert (leak["label"], leak["scopes"]) == ("loss", "step/forward")


def test_the_command_finds_its_neighbours(run):
    assert "tidemark replay" in run("tidemark", "replay", "--help")
    if (BUILD / "bin/tidemark-view").exists():
        assert "--screenshot" in run("tidemark", "view", "--help")


def test_run_with_the_allocator_serves_a_python_that_lacks_the_package(home, run):
    (home / "train.py").write_text(
        "import tidemark\n"
        "kept = tidemark.runtime().allocate(100, tidemark.runtime().make_stream(), 'kept')\n"
        "print(tidemark.__file__)\n"
    )
    printed = run("tidemark", "run", "--allocator", "--record", "job.tidemark", "--", sys.executable, "train.py")
    assert printed.startswith(str(home / "venv"))
    (owner,) = json.loads(run("tidemark", "report", "--json", "job.tidemark"))["held"]
    assert owner["label"] == "kept"


def test_a_user_sees_the_types(home, run):
    (home / "typed.py").write_text("import tidemark\nreveal_type(tidemark.stats().reserved)\n")
    checked = run(sys.executable, "-m", "mypy", "--strict", "--python-executable", "venv/bin/python", "typed.py")
    assert re.search(r'Revealed type is "(builtins\.)?int"', checked)
