"""The start-up hook, install()'s refusals and the memory fraction, against a stand-in for PyTorch."""

import os
import shutil
import subprocess
import sys
import textwrap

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

    def run(source, hooks=(startup,)):
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*hooks, tmp_path]))}
        command = [sys.executable, "-B", "-c", textwrap.dedent(source)]
        result = subprocess.run(command, env=variables, cwd="/", capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result

    return run


def test_a_process_that_does_not_import_pytorch_loads_nothing_more(python, tmp_path):
    write(tmp_path / "sitecustomize.py", "")
    show = "import importlib.util, sys; importlib.util.find_spec('torch'); print(sorted(sys.modules), sys.path)"
    hooked = python(show)
    assert (hooked.stdout, hooked.stderr) == (python(show, hooks=()).stdout, "")


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"cuda": None}, "PyTorch 9.9 was built without CUDA"),
        ({"backend": "pluggable"}, "another plug-in is PyTorch's allocator already"),
        ({"started": True}, "PyTorch has started CUDA with its own allocator: call tidemark.torch.install()"),
        ({}, "PyTorch 9.9 is not supported: libtorch_cuda.so is not loaded"),
    ],
)
def test_a_failure_is_reported_and_the_program_goes_on(python, tmp_path, state, reason):
    state = {"cuda": "13.0", "backend": "native", "started": False} | state
    write(tmp_path / "torch/__init__.py", STAND_IN.format(**state))
    result = python("import torch, tidemark; print(torch.__version__, tidemark.torch.is_installed())")
    assert result.stdout == "9.9 False\n"
    assert result.stderr.startswith(KEPT + reason)
    assert result.stderr.count("\n") == 1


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
    result = python("import torch", hooks=(startup, in_wheel))
    assert (set(result.stdout.splitlines()), result.stderr) == ({"from the wheel"}, "")


@pytest.mark.parametrize(("limit", "fraction"), [("", 1.0), ("25%", 0.25), ("4GiB", 0.5), ("1TiB", 1.0)])
def test_asking_for_the_memory_fraction_opens_no_runtime(python, prefix, monkeypatch, limit, fraction):
    monkeypatch.setenv("TIDEMARK_LIMIT", limit)
    source = """
        import tidemark, torch
        from tidemark import _torch_stats
        torch.cuda.device_count = lambda: 1
        torch.cuda.get_device_properties = lambda _: torch.SimpleNamespace(total_memory=8 << 30)
        print(_torch_stats.memory_fraction(0), tidemark.runtimes())
    """
    assert python(source, hooks=[prefix / "share/tidemark/python"]).stdout == f"{fraction} []\n"
