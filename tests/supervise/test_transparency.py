"""A program cannot tell that the supervisor is there."""

import os
import pty
import signal
import subprocess
import sys
import textwrap

import pytest

COUNT_SIGNALS = textwrap.dedent("""
    import os, signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMIN + 1])
    print("ready", os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp(), flush=True)
    while (number := signal.sigwait([signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMIN + 1])) != signal.SIGRTMIN + 1:
        print("got", number, flush=True)
""")


@pytest.fixture
def start(tree, environment, tmp_path):
    def popen(*command, **options):
        options = {"stdout": subprocess.PIPE, "text": True, **options}
        return subprocess.Popen([tree.rollcage, *command], env=environment, cwd=tmp_path, **options)

    return popen


def test_arguments_streams_and_status(rollcage, tmp_path):
    words = ["", "a b", "--strict", "--", "[x,y]", "\udcff"]
    run = rollcage(
        "sh",
        "-c",
        'printf "<%s>" "$@" | od -An -c | tr -d " \\n"; cat >&2; exit 42',
        "sh",
        *words,
        input="given",
    )
    assert (run.returncode, run.stdout, run.stderr) == (42, "<><ab><--strict><--><[x,y]><377>", "given")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("front", [[], ["run"], ["--"], ["run", "--strict", "--out", "x", "--"]])
def test_ways_to_name_the_program(front, rollcage):
    assert rollcage(*front, "echo", "--help-me").stdout == "--help-me\n"


def test_program_that_cannot_run(rollcage, tmp_path):
    missing, folder = rollcage("no-such-program"), rollcage(tmp_path)
    assert (missing.returncode, folder.returncode) == (127, 126)
    assert missing.stderr == "rollcage: cannot run no-such-program: No such file or directory\n"


def test_descriptors_signal_mask_and_ignored_signals_are_as_given(bare, tree):
    show = 'trap "" HUP; exec "$@" sh -c "grep ^Sig[BI] /proc/self/status; ls /proc/self/fd" <&- 7>&1'
    assert bare("sh", "-c", show, "sh", tree.rollcage).stdout == bare("sh", "-c", show, "sh").stdout


def test_closing_stdout_ends_the_pipe_while_the_program_lives(start):
    with start("sh", "-c", "exec >&-; read -r line", stdin=subprocess.PIPE) as process:
        assert process.stdout.read() == ""
        process.stdin.write("\n")
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_request_to_stop_ends_both_alike_and_silently(number, start):
    with start(
        "sh",
        "-c",
        "echo ready; exec sleep 60",
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (-number, "")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(send, start):
    # Real-time signals are queued, so a second delivery could not be merged with the first.
    with start(sys.executable, "-c", COUNT_SIGNALS, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGRTMIN)
        os.kill(process.pid, signal.SIGRTMIN + 1)
        assert process.stdout.read() == f"got {signal.SIGRTMIN}\n"


def test_terminal_and_ctrl_c(tree, environment):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", tree.rollcage, sys.executable, "-c", COUNT_SIGNALS]
    with subprocess.Popen(
        command, env=environment, stdin=theirs, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "ready True\n"
        os.write(ours, b"\x03")
        assert process.stdout.readline() == "got 2\n"
        process.send_signal(signal.SIGRTMIN + 1)
        assert (process.stdout.read(), process.wait()) == ("", 0)


def test_job_control_stops_and_continues_both(start):
    with start(
        "sh", "-c", "echo ready; read -r line; echo done", stdin=subprocess.PIPE, preexec_fn=os.setpgrp
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("\n")[0] == "done\n"


def test_findings_do_not_need_the_supervisor(start, tree, tmp_path):
    script = '(while kill -0 $PPID 2>/dev/null; do sleep 0.05; done; exec "$0" freed_twice) &'
    with start("sh", "-c", script, tree.program("scenarios"), stderr=subprocess.PIPE) as process:
        process.wait()
        assert "error[device-memory-freed]" in process.stderr.read()
    assert len(list(tmp_path.glob("rollcage-reports/*/finding.json"))) == 1
