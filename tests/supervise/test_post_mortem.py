import signal
import sys
from pathlib import Path

import pytest
from harness import line_of, on_both, read_json


@on_both
@pytest.mark.parametrize(
    ("name", "number", "severity"),
    [("killed", signal.SIGKILL, "error"), ("terminated", signal.SIGTERM, "warning")],
)
def test_each_threads_call_in_flight(driver, name, number, severity, rollcage, tree):
    run = rollcage(tree.program("deaths"), name)
    assert run.returncode == -number
    assert (
        f"{severity}[process-died]: the program was killed by {number.name} with 2 CUDA calls in flight"
        in run.stderr
    )
    calls = read_json(run.incidents[0] / "calls.json")
    assert {call["call"] for call in calls if call["result"] == "in flight"} == {
        "cuCtxSynchronize",
        "cuStreamSynchronize",
    }
    assert [call["kernel"] for call in calls if "kernel" in call] == ["spin"]


@on_both
def test_uncaught_exception_outside_cuda(driver, rollcage, tree):
    run = rollcage(tree.program("deaths"), "throws")
    assert run.returncode == -signal.SIGABRT
    assert "killed by SIGABRT while no CUDA call was in flight" in run.stderr
    assert "cuMemAlloc" in run.stderr


@on_both
def test_crash_inside_the_driver_names_the_call_and_line(driver, rollcage, tree):
    run = rollcage("--suppress=host-range-invalid", tree.program("scenarios"), "copy_to_read_only_host")
    (finding,) = run.findings
    assert finding["message"] == "the program was killed by SIGSEGV during cuMemcpyDtoH"
    assert finding["at"]["native"][0]["function"] == "copy_to_read_only_host"


@on_both
@pytest.mark.parametrize(
    ("name", "line", "circumstance"),
    [
        ("host_function_crashes", "// queued", "a host function was running"),
        ("host_node_crashes", "// captured", "a host function of a graph was running"),
        (
            "host_function_crashes_during_exit",
            "// left running",
            "a host function was running, when it was already exiting",
        ),
    ],
)
def test_crash_in_a_callback_names_it_and_not_the_wait(driver, name, line, circumstance, rollcage, tree):
    (finding,) = rollcage(tree.program("deaths"), name).findings
    assert finding["message"] == f"the program was killed by SIGSEGV while {circumstance}"
    assert finding["at"]["native"][0]["line"] == line_of(Path(__file__).with_name("deaths.cpp"), line)


@on_both
def test_neither_a_wait_nor_a_finished_callback_is_said_to_have_crashed(driver, rollcage, tree):
    run = rollcage(tree.program("deaths"), "other_thread_crashes_after_a_host_function")
    assert "killed by SIGSEGV while a thread was waiting in cuStreamSynchronize\n" in run.stderr, run
    assert "which one crashed is not known" in run.stderr and "  callback " not in run.stderr


def test_program_that_never_called_cuda(rollcage):
    run = rollcage("sh", "-c", "kill -SEGV $$")
    assert run.returncode == -signal.SIGSEGV
    assert "the process never called CUDA" in run.stderr


def test_grandchild_that_leaves_by_underscore_exit_is_no_death(rollcage, tree):
    run = rollcage("sh", "-c", '"$0" leaves_at_once; echo $?', tree.program("deaths"))
    assert (run.stdout, run.stderr) == ("3\n", "")


# The child is left unreaped until the supervisor has looked, so that its signal is known on any kernel.
KILLED_WORKER = """
import os, subprocess, sys, time
worker = subprocess.Popen(sys.argv[2:])
os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
deadline = time.monotonic() + 30
while "memfd:rollcage" in open(f"/proc/{os.getppid()}/maps").read() and time.monotonic() < deadline:
    time.sleep(0.02)
sys.exit(int(sys.argv[1]))
"""


def test_grandchild_is_watched(rollcage, tree):
    run = rollcage(
        "--error-exitcode=7", sys.executable, "-c", KILLED_WORKER, 0, tree.program("deaths"), "killed"
    )
    assert (run.returncode, run.rules) == (7, ["process-died"]), run
    assert "killed by SIGKILL" in run.stderr


@pytest.mark.parametrize(
    ("when", "status", "rules"), [("idle", 0, []), ("idle", 1, ["process-died"]), ("leaving", 1, [])]
)
def test_killed_worker_matters_only_if_it_was_at_work_and_the_program_fails(
    when, status, rules, rollcage, tree
):
    worker = [tree.program("deaths"), f"killed_while_{when}"]
    run = rollcage("--error-exitcode=7", sys.executable, "-c", KILLED_WORKER, status, *worker)
    assert (run.returncode, run.rules, bool(run.stderr)) == (7 if rules else status, rules, bool(rules)), run


def test_a_death_that_is_not_shown_does_not_hide_the_launchers(rollcage, tree):
    program = KILLED_WORKER.replace("sys.exit(int(sys.argv[1]))", "os.abort()")
    run = rollcage(sys.executable, "-c", program, 0, tree.program("deaths"), "killed_while_leaving")
    assert run.rules == ["process-died"] and "the program was killed by SIGABRT" in run.stderr, run


@pytest.mark.unsanitized
def test_idle_worker_is_reported_once_the_kernel_has_killed_for_memory(bare, tree, tmp_path):
    (tmp_path / "vmstat").write_text("other 1\noom_kill 4\n")
    own_counter = ["unshare", "-rm", "sh", "-c", 'mount --bind vmstat /proc/vmstat && exec "$@"', "sh"]
    if bare(*own_counter, "true").returncode != 0:
        pytest.skip("no private mounts here")
    program = "open('vmstat', 'w').write('other 1\\noom_kill 5\\n')" + KILLED_WORKER
    worker = [tree.program("deaths"), "killed_while_idle"]
    run = bare(*own_counter, tree.rollcage, sys.executable, "-c", program, 0, *worker)
    assert (run.returncode, run.rules) == (0, ["process-died"]), run
