"""Under `tidemark run`, a command behaves as it does by itself."""

import fcntl
import os
import pty
import signal
import socket
import sys
import termios
import time

import pytest
from launching import PATIENCE, eventually, shell_fixture, state_of  # noqa: F401

# Prints the name of each signal that it takes. They queue, so it prints "mark" after all that were sent before that.
LISTENER = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
os.write(1, b"%d\\n" % os.getpid())
while True:
    number = signal.sigwait(signal.valid_signals())
    os.write(1, b"mark\\n" if number == signal.SIGRTMAX else b"%d\\n" % number)
"""


def start_listener(shell, before="", **options):
    launcher = shell.start("tidemark", "run", "--", sys.executable, "-Sc", before + LISTENER, **options)
    child = int(launcher.stdout.readline())
    # Once this has come through, the launcher has all its parts.
    assert signals_taken(launcher) == []
    return launcher, child


def signals_taken(launcher):
    launcher.send_signal(signal.SIGRTMAX)
    return [int(line) for line in iter(launcher.stdout.readline, "mark\n")]


def test_streams_arguments_and_status_pass_through(shell):
    words = ["--record", "", "[a,b]", "--", "%s\n", "-h"]
    result = shell.launch("sh", "-c", 'cat; printf "<%s>" "$@"; echo err >&2; exit 7', "sh", *words, stdin="in")
    assert result.returncode == 7
    assert result.stdout == "in" + "".join(f"<{word}>" for word in words)
    own, closing = result.stderr.splitlines()
    assert own == "err"
    assert closing.startswith("tidemark: nothing was seen: ")
    assert shell.files() == []
    assert list(shell.sockets.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE])
def test_it_dies_of_the_signal_that_killed_the_command(shell, number):
    result = shell.launch("--", "env", "--default-signal", "sh", "-c", f"ulimit -c 0; kill -{number.value} $$")
    assert result.returncode == -number
    assert "nothing was seen" in result.stderr


@pytest.mark.parametrize(
    ("program", "status", "cause"),
    [
        ("no-such-command", 127, "there is no such command in PATH"),
        ("./absent", 127, "No such file or directory"),
        ("./orphan", 127, "the interpreter that it names is missing"),
        ("./plain", 126, "Permission denied"),
        ("./", 126, "it is a folder"),
    ],
)
def test_a_command_that_cannot_start_says_why(shell, program, status, cause):
    (shell.folder / "plain").touch()
    (shell.folder / "orphan").write_text("#!/no/such/interpreter\n")
    (shell.folder / "orphan").chmod(0o700)
    result = shell.launch("--", program)
    assert (result.returncode, result.stderr) == (status, f'tidemark run: cannot start "{program}": {cause}\n')


@pytest.mark.parametrize(
    "state", [["--default-signal"], ["--ignore-signal=CHLD,HUP,PIPE,INT", "--block-signal=USR1,TERM"]]
)
def test_the_command_finds_signals_and_descriptors_as_they_were(shell, state):
    def found_under(*launcher):
        # A shell would tidy the signals up. The C library keeps 32 and 33 for itself, and no program can set them.
        masks = shell.run("env", *state, *launcher, "grep", "^Sig[BI]", "/proc/self/status").stdout.split()[1::2]
        listing = shell.run("env", *state, *launcher, "ls", "/proc/self/fd")
        return [int(mask, 16) & ~(3 << 31) for mask in masks], listing.stdout, listing.returncode

    assert found_under("tidemark", "run", "--metrics", "0", "--record", "r", "--") == found_under()


def test_closed_streams_stay_closed_and_cost_no_status(shell):
    probe = "test -e /proc/self/fd/0 || test -e /proc/self/fd/2 || exit 5"
    assert shell.run("sh", "-c", f"tidemark run -- sh -c '{probe}' <&- 2>&-").returncode == 5
    launcher = shell.start("tidemark", "run", "--", "sh", "-c", "exec >&-; cat >/dev/null; exit 6")
    assert launcher.stdout.read() == ""
    launcher.stderr.close()
    launcher.stdin.close()
    assert launcher.wait(PATIENCE) == 6


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(shell, send):
    launcher, _ = start_listener(shell)
    # The last is queued, so a second one could not hide behind the first.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGCONT, signal.SIGRTMIN):
        send(launcher.pid, number)
        assert signals_taken(launcher) == [number]


def test_a_command_that_leaves_the_group_still_gets_its_signals(shell):
    launcher, _ = start_listener(shell, before="import os; os.setpgid(0, 0)")
    os.killpg(launcher.pid, signal.SIGINT)
    assert signals_taken(launcher) == [signal.SIGINT]


def test_ctrl_c_in_a_terminal_arrives_once(shell):
    keyboard, terminal = pty.openpty()
    launcher, _ = start_listener(
        shell,
        stdin=terminal,
        process_group=None,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.write(keyboard, b"\x03")
    assert int(launcher.stdout.readline()) == signal.SIGINT
    assert signals_taken(launcher) == []
    os.close(terminal)
    os.close(keyboard)
    # The kernel tells only the session's leader of a hang-up.
    assert int(launcher.stdout.readline()) == signal.SIGHUP


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_it_stops_and_continues_with_the_command(shell, send):
    launcher = shell.start("tidemark", "run", "--", "env", "--default-signal", "sh", "-c", "echo $$; exec cat")
    child = int(launcher.stdout.readline())
    send(launcher.pid, signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(launcher.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert state_of(child) == "T"
    send(launcher.pid, signal.SIGCONT)
    assert launcher.communicate("awake", timeout=PATIENCE)[0] == "awake"
    assert launcher.returncode == 0


def test_a_stopped_job_can_be_ended_through_the_launcher_alone(shell):
    launcher, child = start_listener(shell)
    os.killpg(launcher.pid, signal.SIGSTOP)
    eventually(lambda: state_of(launcher.pid) == state_of(child) == "T")
    launcher.send_signal(signal.SIGTERM)
    launcher.send_signal(signal.SIGCONT)
    assert signals_taken(launcher) == [signal.SIGTERM, signal.SIGCONT]


def test_a_job_that_is_stopped_while_a_signal_is_being_passed_on_can_be_continued_through_the_launcher(shell):
    launcher, child = start_listener(shell)
    for _ in range(5):
        launcher.send_signal(signal.SIGUSR1)
        time.sleep(0.005)  # the launcher takes 20 ms to be sure that the group did not have it
        os.killpg(launcher.pid, signal.SIGSTOP)
        eventually(lambda: state_of(launcher.pid) == state_of(child) == "T")
        launcher.send_signal(signal.SIGCONT)
        eventually(lambda: state_of(child) != "T")
        assert signals_taken(launcher) == [signal.SIGUSR1, signal.SIGCONT]


def test_a_command_that_is_stopped_by_its_own_id_is_continued_by_that(shell):
    launcher, child = start_listener(shell)
    os.kill(child, signal.SIGSTOP)
    eventually(lambda: state_of(child) == "T")
    os.kill(child, signal.SIGCONT)
    assert signals_taken(launcher) == [signal.SIGCONT]


def test_killing_the_launcher_kills_the_command_and_the_next_run_clears_up(shell):
    launcher, child = start_listener(shell)
    bystander, _ = start_listener(shell)
    launcher.kill()
    eventually(lambda: state_of(child) is None)
    launcher.wait(PATIENCE)
    shell.launch("true")
    assert [folder.name.split(".")[1] for folder in shell.sockets.iterdir()] == [str(bystander.pid)]


@pytest.mark.parametrize(
    ("flags", "variables", "complaint"),
    [
        (["--bogus"], {}, "--bogus"),
        (["--record"], {}, "--record"),
        (["--record", ""], {}, "does not name a file"),
        (["--record", "absent/run.tidemark"], {}, "No such file or directory"),
        (["--record", "notes"], {}, "it exists, and is not a recording"),
        (["--record", "."], {}, "it is not an ordinary file"),
        (["--record-limit", "1KiB"], {}, "--record-limit: a recording's limit is at least"),
        (["--allocator", "--overflow", "lots"], {}, "--overflow: "),
        (["--overflow", "1GiB"], {"TIDEMARK_BACKING": "segments"}, "--overflow moves pages"),
        ([], {"TIDEMARK_OVERFLOW": "-1"}, "TIDEMARK_OVERFLOW"),
        (["--metrics", "a,b"], {}, "is not an address for metrics"),
        (["--metrics", "TAKEN"], {}, "the port is taken"),
        ([], {"TIDEMARK_STACKS": "maybe"}, "TIDEMARK_STACKS"),
        ([], {"TIDEMARK_SOCKET_FOLDER": "notes"}, "its folder is a link or a file"),
    ],
)
def test_mistakes_are_refused_before_the_command_starts(shell, flags, variables, complaint):
    (shell.folder / "notes").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = [flag.replace("TAKEN", str(taken.getsockname()[1])) for flag in flags]
        result = shell.launch(*words, "--", "touch", "started", variables=variables)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert shell.files() == ["notes"]
    assert (shell.folder / "notes").read_text() == "mine"


@pytest.mark.parametrize("flags", [[], ["--allocator"]])
def test_overflow_reaches_the_command(shell, flags):
    result = shell.launch(*flags, "--overflow", "2MiB", "printenv", "TIDEMARK_OVERFLOW")
    assert result.stdout == f"{2 << 20}\n"
    assert ("only programs that link Tidemark" in result.stderr) == (not flags)


def test_overflow_is_refused_for_python_without_the_allocator(shell):
    result = shell.launch("--overflow", "1GiB", "python3", "-c", "print('started')")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--overflow needs --allocator" in result.stderr


def test_it_needs_a_command(shell):
    result = shell.launch("--stacks", "--")
    assert result.returncode == 2
    assert "name a command" in result.stderr


def variables_under(shell, *flags, **variables):
    result = shell.launch(*flags, "--", "env", "-0", variables=variables)
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1]), result.stderr


def test_flags_become_variables(shell):
    seen, _ = variables_under(shell, "--kernels", "--stacks", "--record=r.tidemark", TIDEMARK_METRICS="0")
    assert [seen[f"TIDEMARK_{name}"] for name in ("KERNELS", "STACKS", "ATTACH")] == ["on"] * 3
    assert seen["TIDEMARK_RECORD"] == str(shell.folder / "r.tidemark")
    assert "TIDEMARK_METRICS" not in seen


def test_the_allocators_hook_goes_in_front_of_pythons_path(shell, prefix):
    hook = prefix / "share/tidemark/python/startup"
    if not hook.exists():
        pytest.skip("built without the Python package")
    assert variables_under(shell, "--allocator", PYTHONPATH="/mine")[0]["PYTHONPATH"] == f"{hook}:/mine"
    # An empty entry would stand for the working folder.
    assert variables_under(shell, "--allocator", PYTHONPATH="")[0]["PYTHONPATH"] == str(hook)
    assert variables_under(shell, "--allocator")[0]["TIDEMARK_ALLOCATOR"] == "on"
    plain = variables_under(shell, PYTHONPATH="/mine")[0]
    assert (plain["PYTHONPATH"], plain.get("TIDEMARK_ALLOCATOR")) == (f"{hook}:/mine", None)


def test_another_tools_injection_is_left_alone(shell, prefix):
    library = prefix / "lib/libtidemark_inject.so"
    if not library.exists():
        pytest.skip("built without CUDA")
    names = ("CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH")
    seen, _ = variables_under(shell)
    assert [seen[name] for name in names] == [str(library)] * 2
    for name in names:
        seen, said = variables_under(shell, **{name: "/opt/other.so"})
        assert seen[name] == "/opt/other.so"
        assert said.count(f'{name} is "/opt/other.so" already') == 1
