"""Waits that are held up by a function of the program's."""

import signal
import sys
from pathlib import Path

import pytest
from harness import line_of, on_both

SOURCE = Path(__file__).with_name("waits.cpp")


def culprits_line(finding):
    return finding["culprit"]["at"]["native"][0]["line"]


@on_both
@pytest.mark.parametrize(("name", "line"), [("function", "// queued"), ("node", "// captured")])
def test_hang_behind_a_callback_names_it(driver, name, line, rollcage, tree):
    run = rollcage("--hang-after=1", tree.program("waits"), f"behind_a_host_{name}")
    assert (run.returncode, run.rules) == (0, ["wait-stuck"]), run
    assert culprits_line(run.findings[0]) == line_of(SOURCE, line), run
    assert "GIL" not in run.stderr


@on_both
def test_callback_on_another_stream_is_not_blamed(driver, rollcage, tree):
    run = rollcage("--hang-after=1", tree.program("waits"), "beside_a_host_function")
    assert run.findings[0]["culprit"]["kernel"] == "spin", run
    assert "a host function has run for" in run.stderr


@on_both
@pytest.mark.parametrize(("name", "line"), [("function", "// queued"), ("node", "// captured")])
def test_timeout_ends_a_wait_for_a_callback(driver, name, line, rollcage, tree):
    run = rollcage("--kernel-timeout=1", tree.program("waits"), f"behind_a_host_{name}")
    assert (run.returncode, run.rules) == (-signal.SIGKILL, ["kernel-timeout"]), run
    assert culprits_line(run.findings[0]) == line_of(SOURCE, line), run
    assert "the callback could not be ended alone" in run.stderr


# PyDLL keeps the GIL during a call.
HOLDS_THE_GIL = """
import ctypes, signal, sys
cuda, libc, context = ctypes.PyDLL("libcuda.so.1"), ctypes.CDLL(None), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
in_python = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda data: None)
cuda.cuLaunchHostFunc(None, libc.usleep, ctypes.c_void_p(200_000))
cuda.cuLaunchHostFunc(None, in_python if sys.argv[1] == "python" else libc.sleep, ctypes.c_void_p(5))
signal.alarm(3)
cuda.cuStreamSynchronize(None)
"""


@on_both
@pytest.mark.parametrize("language", ["python", "c"])
def test_deadlock_over_the_gil_is_claimed_only_if_the_callback_needs_it(driver, language, rollcage):
    run = rollcage("--hang-after=1", sys.executable, "-c", HOLDS_THE_GIL, language)
    assert run.rules == ["wait-stuck", "process-died"], run
    assert run.findings[0]["culprit"]["at"]["python"][0]["line"] == 7, run
    assert ("it needs the GIL, which thread" in run.stderr) == (language == "python"), run
