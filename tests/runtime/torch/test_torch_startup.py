"""The start-up hook and install()'s refusals, against a stand-in for PyTorch."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

STAND_IN = """
from types import SimpleNamespace
__version__ = "9.9"
version = SimpleNamespace(cuda={cuda!r})
cuda = SimpleNamespace(get_allocator_backend=lambda: {backend!r}, is_initialized=lambda: {started!r})
"""
KEPT = "tidemark: PyTorch keeps its own allocator: "


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))


@pytest.fixture
def startup(prefix):
    return prefix / "share/tidemark/python/startup"


@pytest.fixture
def python(startup, tmp_path):
    """Runs source code behind the hook, with a folder of the user's after it."""
    write(tmp_path / "torch/__init__.py", STAND_IN.format(cuda=None, backend="native", started=False))

    def run(source, hooks=(startup,), allocator="on", interpreter=sys.executable):
        path = os.pathsep.join(map(str, [*hooks, tmp_path]))
        variables = os.environ | {"PYTHONPATH": path, "TIDEMARK_ALLOCATOR": allocator}
        command = [interpreter, "-B", "-c", textwrap.dedent(source)]
        result = subprocess.run(command, env=variables, cwd="/", capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_a_process_that_does_not_import_pytorch_loads_nothing_more(python, tmp_path):
    write(tmp_path / "sitecustomize.py", "")
    show = "import importlib.util, sys; importlib.util.find_spec('torch'); "
    show += "print(sorted(set(sys.modules) - {'_tidemark_hook'}), sys.path)"
    hooked = python(show)
    assert (hooked.stdout, hooked.stderr) == (python(show, hooks=()).stdout, "")


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"cuda": None}, "PyTorch 9.9 was built without CUDA"),
        ({"backend": "pluggable"}, "another plug-in is PyTorch's allocator already"),
        ({"started": True}, "PyTorch has started CUDA with its own allocator: call tidemark.torch.install()"),
        ({}, "Tidemark cannot serve PyTorch 9.9: only the releases 2.8 to "),
    ],
)
def test_a_failure_is_reported_and_the_program_goes_on(python, tmp_path, state, reason):
    state = {"cuda": "13.0", "backend": "native", "started": False} | state
    write(tmp_path / "torch/__init__.py", STAND_IN.format(**state))
    result = python("import torch, tidemark; print(torch.__version__, tidemark.torch.is_installed())")
    assert result.stdout == "9.9 False\n"
    assert result.stderr.startswith(KEPT + reason)
    assert result.stderr.count(KEPT) == 1


def test_it_fires_after_a_look_that_did_not_import_and_leaves_pytorch_its_loader(python):
    result = python("""
        import importlib.util
        assert importlib.util.find_spec("torch").loader.is_package("torch")
        import torch
        print(type(torch.__loader__).__name__, type(torch.__spec__.loader).__name__)
    """)
    assert result.stdout == "SourceFileLoader SourceFileLoader\n"
    assert result.stderr.startswith(KEPT)


def test_a_program_that_installs_tidemark_itself_runs_under_the_hook_too(python):
    result = python("""
        import tidemark.torch
        for call in (tidemark.torch.install, lambda: tidemark.torch.label_modules(None)):
            try:
                call()
            except tidemark.InvalidInputError as error:
                print(error)
    """)
    assert result.stdout.splitlines() == [
        "PyTorch 9.9 was built without CUDA",
        "Tidemark is not PyTorch's allocator: call tidemark.torch.install() first",
    ]


def test_the_users_own_sitecustomize_runs_and_may_import_pytorch(python, tmp_path):
    write(tmp_path / "sitecustomize.py", "import torch; mark = 'theirs'")
    result = python("import sitecustomize; print(sitecustomize.mark)")
    assert result.stdout == "theirs\n"
    assert result.stderr.startswith(KEPT)


def test_an_error_in_the_users_sitecustomize_is_shown_and_the_hook_stays(python, tmp_path):
    write(tmp_path / "sitecustomize.py", "import no_such_module")
    errors = python("import torch").stderr
    assert "no_such_module" in errors
    assert KEPT in errors


def test_a_missing_pytorch_is_an_ordinary_import_error(python, tmp_path):
    result = python(f"""
        import sys
        sys.path[:] = [folder for folder in sys.path if folder != {str(tmp_path)!r} and "-packages" not in folder]
        sys.meta_path.append(type("OldFinder", (), {{"find_module": lambda *_: None}})())
        try:
            import torch
        except ModuleNotFoundError as error:
            print(error.name)
    """)
    assert (result.stdout, result.stderr) == ("torch\n", "")


def test_child_processes_are_hooked(python):
    result = python("import subprocess, sys; subprocess.run([sys.executable, '-c', 'import torch'], check=True)")
    assert result.stderr.startswith(KEPT)


def test_a_wheels_hook_uses_that_wheels_package_even_in_front_of_another_hook(python, startup, tmp_path):
    package = tmp_path / "site-packages/tidemark"
    write(package / "__init__.py", "")
    write(package / "torch.py", "def install(): print('from the wheel')")
    in_wheel = shutil.copytree(startup, package / "_prefix/share/tidemark/python/startup")
    result = python("import torch", hooks=(in_wheel, startup))
    assert (set(result.stdout.splitlines()), result.stderr) == ({"from the wheel"}, "")


@pytest.fixture
def announcing_hook(startup, tmp_path):
    """The hook, beside a package that only says what is asked of it."""
    package = tmp_path / "python/tidemark"
    write(package / "__init__.py", "")
    write(package / "_watch.py", "def start(name): print('watch', name)")
    write(package / "torch.py", "def install(): print('install torch')")
    write(package / "cupy.py", "import cupy\ndef install(): print('install cupy')")
    write(tmp_path / "torch/__init__.py", STAND_IN.format(cuda="13.0", backend="native", started=False))
    for framework in ("cupy", "jax", "numba"):
        write(tmp_path / framework / "__init__.py", "")
    return [shutil.copytree(startup, tmp_path / "python/startup")]


def test_each_framework_is_watched_once_and_keeps_its_allocator(python, announcing_hook):
    source = "import torch, cupy, jax, numba, importlib; importlib.reload(torch)"
    result = python(source, announcing_hook, allocator="")
    assert (result.stdout, result.stderr) == ("watch torch\nwatch cupy\nwatch jax\nwatch numba\n", "")


@pytest.mark.parametrize("module", ["torch", "cupy", "tidemark.cupy"])
def test_the_allocator_is_installed_before_the_watching_starts(python, announcing_hook, module):
    name = module.rpartition(".")[2]
    result = python(f"import {module}", announcing_hook)
    assert (result.stdout, result.stderr) == (f"install {name}\nwatch {name}\n", "")


@pytest.mark.parametrize(
    ("value", "is_on"), [("1", True), (" True", True), ("YES", True), ("off", False), ("0", False)]
)
def test_the_allocators_variable_is_a_switch_like_any_other(python, announcing_hook, value, is_on):
    assert ("install torch" in python("import torch", announcing_hook, allocator=value).stdout) == is_on


def test_a_pytorch_without_cuda_and_a_script_with_a_frameworks_name_are_left_alone(python, tmp_path):
    write(tmp_path / "jax.py", "")
    result = python("import sys, torch, jax; print('tidemark' in sys.modules)", allocator="")
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_watching_starts_no_thread(python, tmp_path):
    write(tmp_path / "numba/__init__.py", "")
    result = python(
        "import os, sys, numba; print('tidemark._watch' in sys.modules, len(os.listdir('/proc/self/task')))"
    )
    assert (result.stdout, result.stderr) == ("True 1\n", "")


def test_old_pythons_notice_nothing(python, tmp_path):
    interpreters = [
        *Path.home().glob(".pyenv/versions/2.7.*/bin/python"),
        *Path.home().glob(".pyenv/versions/3.[0-9].*/bin/python"),
        *filter(None, map(shutil.which, ["/usr/bin/python2.7", "/usr/bin/python3.8", "/usr/bin/python3.9"])),
    ]
    if not interpreters:
        pytest.skip("there is no Python older than 3.10")
    write(tmp_path / "numba/__init__.py", "")
    for theirs in (False, True):
        if theirs:
            write(tmp_path / "sitecustomize.py", "mark = 1")
        for interpreter in interpreters:
            source = "import numba, sitecustomize; print(hasattr(sitecustomize, 'mark'))"
            result = python(source, allocator="", interpreter=interpreter)
            assert (result.stdout, result.stderr) == (f"{theirs}\n", ""), interpreter
