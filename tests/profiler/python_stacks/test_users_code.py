"""Which frame of a stack is the user's own line."""

import shutil
import sys

import pytest
from stack_support import PREFIX, run, run_source, write

INDUCTOR_HASH = "cxy" + "a" * 49

NOT_THE_USERS = [
    "/usr/lib/python3.12/copy.py",
    "/usr/lib64/python3.13t/json/decoder.py",
    "/opt/lib/python311.zip/os.py",
    "/venv/lib/python3.10/site-packages/torch/optim/adam.py",
    "/usr/lib/python3/dist-packages/numpy/core/numeric.py",
    "/tmp/torchinductor_me/ab/kernel.py",
    f"/scratch/cache/xy/{INDUCTOR_HASH}.py",
    "/home/me/.triton/cache/launcher.py",
    "/home/me/.cache/huggingface/modules/transformers_modules/model/modeling.py",
    "<frozen importlib._bootstrap>",
    "<eval_with_key>.3",
    "<string>",
    "",
]
THE_USERS = [
    "/home/me/tidemark/train.py",
    "/home/me/lib/python3-tools/train.py",
    "/home/me/my-site-packages/train.py",
    "/home/me/bin/train",
    "/tmp/ipykernel_12/345.py",
    "<ipython-input-3-0a1b>",
    "<python-input-0>",
    "<stdin>",
]


def test_files_by_name(tmp_path):
    result = run_source(
        sys.executable,
        tmp_path,
        f"""
        from probe import probe, record
        record()
        for file in {NOT_THE_USERS + THE_USERS}:
            exec(compile("probe('in ' + file)", file, "exec"))
    """,
    )
    filed_under = {label.removeprefix("in "): owner["file"] for label, owner in result.owners().items()}
    program = str(tmp_path / "program.py")
    assert filed_under == dict.fromkeys(NOT_THE_USERS, program) | {file: file for file in THE_USERS}


def test_tidemark_is_not_the_users_wherever_it_lies(tmp_path):
    package = shutil.copytree(PREFIX / "share/tidemark/python/tidemark", tmp_path / "vendored/tidemark")
    (package / "_prefix").symlink_to(PREFIX)
    program = write(tmp_path / "program.py", "import probe; probe.record(); probe.probe('block')")
    result = run(sys.executable, tmp_path, program, path=[package.parent])
    assert result.owners()["block"]["stack"][0]["file"].startswith(str(package))
    assert result.sites() == {"block": ("program.py", 1)}


COMMAND = """\
import dataclasses, probe
probe.record()
def own():
    probe.probe("function")
own()
@dataclasses.dataclass
class Generated:
    block: object = dataclasses.field(default_factory=__import__("functools").partial(probe.probe, "dataclass"))
Generated()
exec("probe.probe('exec')")
"""


def test_a_command_is_the_users_but_not_what_it_generates(every_python, tmp_path):
    result = run(every_python, tmp_path, "-W", "ignore", "-uc", COMMAND)
    assert result.sites() == {"function": ("<string>", 4), "dataclass": ("<string>", 9), "exec": ("<string>", 10)}


def test_a_program_on_standard_input(every_python, tmp_path):
    result = run(every_python, tmp_path, "-", stdin=COMMAND)
    assert result.sites() == {"function": ("<stdin>", 4), "dataclass": ("<stdin>", 9), "exec": ("<stdin>", 10)}


@pytest.mark.parametrize(
    "arguments", [["-m", "server.cli"], ["-X", "utf8", "-umserver.cli"], ["bin/serve"]], ids=" ".join
)
def test_an_installed_program_has_its_own_lines_until_it_runs_the_users(tmp_path, arguments):
    write(
        tmp_path / "site-packages/server/cli.py",
        """
        import threading, probe
        def helper(label):
            probe.probe(label)
        def main():
            probe.record()
            helper("own")
            thread = threading.Thread(target=helper, args=["own thread"])
            thread.start()
            thread.join()
            import plugin
        if __name__ == "__main__":
            main()
    """,
    )
    write(tmp_path / "plugins/plugin.py", "import server.cli; server.cli.helper('for the user')")
    write(
        tmp_path / "bin/serve",
        """
        import sys
        from server.cli import main
        if __name__ == "__main__":
            sys.exit(main())
    """,
    )
    result = run(sys.executable, tmp_path, *arguments, path=[tmp_path / "plugins"])
    assert result.sites() == {"own": ("cli.py", 3), "own thread": ("cli.py", 3), "for the user": ("plugin.py", 1)}


def test_an_installed_programs_spawned_worker_has_its_lines(tmp_path):
    write(
        tmp_path / "site-packages/engine.py",
        """
        import multiprocessing
        def work():
            import probe
            with probe.record():
                probe.probe("worker")
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
    """,
    )
    assert run(sys.executable, tmp_path, "-m", "engine").sites() == {"worker": ("engine.py", 5)}
