"""The watchdog on waits that take three seconds, with limits well to either side of that."""

import signal
from pathlib import Path

import pytest
from harness import line_of, on_both

SOURCE = Path(__file__).with_name("waits.cpp")


def test_blocked_wait_lists_all_that_is_unfinished_where_the_driver_keeps_no_record(rollcage, tree):
    run = rollcage("--hang-after=1.5", tree.program("waits"), "blocked", env={"DOUBLE_RECORD": "absent"})
    assert (run.returncode, run.stdout, run.rules) == (
        0,
        "RESULT 0 no error\n",
        ["argument-freed", "wait-stuck"],
    ), run
    report = run.stderr[run.stderr.index("warning[wait-stuck]") :]
    assert f"waits.cpp:{line_of(SOURCE, '// blocked')} in blocked" in report
    assert "cuLaunchKernel(spin, grid=1x1x1, block=1x1x1)" in report
    assert "has a frame of 2,048 bytes a thread" in report
    assert "had warning[argument-freed]" in report
    assert "is outside CUDA; its last call was cuDeviceTotalMem" in report
    assert "more like it" not in report.split("cuLaunchKernel(store")[1].splitlines()[0], "one was waited for"


@on_both
def test_polling_in_vain_is_reported(driver, rollcage, tree):
    run = rollcage("--hang-after=1", tree.program("waits"), "polling")
    assert set(run.rules) == {"wait-stuck"}, run
    assert "cuEventQuery has been polled in vain" in run.stderr


@on_both
@pytest.mark.parametrize(
    "name",
    ["short_waits", "idle", "stopped", "replaced_while_waiting", "host_function_that_nothing_waits_for"],
)
def test_these_are_not_hangs(driver, name, rollcage, tree):
    run = rollcage("--hang-after=2", "--kernel-timeout=2", tree.program("waits"), name)
    assert (run.returncode, run.stderr) == (0, ""), run


def test_more_work_only_restarts_a_polls_clock(rollcage, tree):
    assert rollcage("--hang-after=1", tree.program("waits"), "polling_after_one_more").rules == ["wait-stuck"]


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("launch_long_forgotten", ["kernel-timeout"]),
        ("slow_load", []),
        ("slow_call_beside_a_host_function", []),
    ],
)
def test_a_timeout_is_for_calls_that_may_wait_for_a_kernel(name, rules, rollcage, tree):
    run = rollcage("--kernel-timeout=1", tree.program("waits"), name)
    assert (run.returncode == 0, run.rules) == (not rules, rules), run


@pytest.mark.parametrize(("seconds", "rules"), [(2, []), (13, ["wait-stuck"])])
def test_starting_the_driver_is_given_longer(seconds, rules, rollcage, tree):
    command = [tree.program("scenarios"), "default_streams"]
    run = rollcage("--hang-after=0.5", *command, env={"DOUBLE_START_SECONDS": seconds})
    assert (run.returncode, run.rules) == (0, rules), run


def test_with_no_dump_to_be_had_a_timeout_ends_the_process(rollcage, tree, tmp_path):
    (tmp_path / "tmp").mkdir()
    run = rollcage("--kernel-timeout=0.5", tree.program("waits"), "polling", env={"TMPDIR": tmp_path / "tmp"})
    assert (run.returncode, run.rules) == (-signal.SIGKILL, ["kernel-timeout"]), run
    assert "offers no core dump on demand" in run.stderr
    assert "cuLaunchKernel(spin" in run.stderr
    assert not list((tmp_path / "tmp").iterdir())


def test_dumps_are_not_armed_by_default_and_the_users_are_left_alone(rollcage):
    show = ["sh", "-c", "env | grep ^CUDA_.*COREDUMP"]
    assert rollcage(*show).stdout == ""
    run = rollcage("--locate-faults", *show, env={"CUDA_COREDUMP_FILE": "mine"})
    assert run.stdout == "CUDA_COREDUMP_FILE=mine\n"
    assert "CUDA_COREDUMP_FILE is set" in run.stderr
