"""A finding rides on the exception that its call becomes, and on no other."""

import sys

import pytest
from harness import SOURCE
from python.programs import IMPORTS, PYTHONS, write

START = """
import sys, threading, traceback
from client import *
def show(action):
    try:
        action()
    except Exception as error:
        print("".join(traceback.format_exception(type(error), error, None, chain=False)).count("error[stream-"))
"""


@pytest.fixture(params=PYTHONS)
def notes(request, rollcage, tmp_path):
    """How many findings each exception that the code passed to show() had."""

    def run(code):
        done = rollcage(request.param, write(tmp_path, code, start=START), env=IMPORTS)
        assert done.returncode == 0, done
        return [int(line) for line in done.stdout.split()]

    return run


def test_every_way_of_raising_gets_the_finding(notes):
    code = """
        def checked_later():
            status = cuda.cuStreamQuery(dead_stream())
            if status:
                raise RuntimeError(status)
        def wrapped():
            try:
                wait(dead_stream())
            except DriverError:
                raise RuntimeError("the step failed") from None
        def after_a_lookup():
            status = cuda.cuStreamQuery(dead_stream())
            try: {}[status]
            except KeyError: check(status)
        def holding_the_gil():
            check(ctypes.PyDLL("libcuda.so.1").cuStreamQuery(dead_stream()))
        def repeated():
            wait(dead_stream())
        for action in holding_the_gil, checked_later, wrapped, after_a_lookup, repeated, repeated:
            show(action)
        thread = threading.Thread(target=show, args=[repeated])
        thread.start()
        thread.join()
    """
    assert notes(code) == [1] * 7


def test_other_exceptions_get_none(notes):
    code = """
        def ignores_it():
            cuda.cuStreamQuery(dead_stream())
        def fails():
            raise RuntimeError("something else")
        def divides():
            cuda.cuStreamQuery(dead_stream())
            1 / 0
        def recovers_and_fails():
            try: wait(dead_stream())
            except DriverError: pass
            fails()
        def fails_on_another_thread():
            thread = threading.Thread(target=show, args=[fails])
            cuda.cuStreamQuery(dead_stream()); thread.start(); thread.join()
        ignores_it()
        show(fails)
        show(divides)
        show(recovers_and_fails)
        fails_on_another_thread()
    """
    assert notes(code) == [0] * 4


def test_a_debugger_misses_no_event(notes):
    code = """
        def traced(stream):
            events = []
            def tracer(frame, event, argument):
                if frame.f_code.co_name == "wait":
                    events.append(event)
                return tracer
            sys.settrace(tracer)
            show(lambda: wait(stream))
            assert sys.gettrace() is tracer
            show(lambda: 1 / 0)
            wait(live_stream())
            assert sys.gettrace() is tracer
            sys.settrace(None)
            return events
        events = traced(dead_stream())
        assert events == ["call", "line", "exception", "return", "call", "line", "return"], events
    """
    assert notes(code) == [1, 0]


def test_an_isolated_python_has_it_in_its_traceback(rollcage):
    code = f"import sys; sys.path.append('{SOURCE}/tests/python'); import client; client.copy_to_nowhere()"
    run = rollcage(sys.executable, "-I", "-S", "-c", code)
    assert run.returncode == 1, run
    assert "error[host-range-invalid]" in run.stderr.partition("DriverError: status")[2], run


@pytest.mark.parametrize("python", PYTHONS)
def test_a_correct_program_sees_the_python_that_it_would_have(python, bare, rollcage, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('my sitecustomize')")
    code = """
        import os, sys
        wait(live_stream())
        print(sys.path, sorted(sys.modules), len(sys.meta_path), sys.gettrace(), sys.excepthook)
        print(os.environ["PYTHONPATH"], len(os.listdir("/proc/self/task")))
        print(hasattr(sys, "monitoring") and [sys.monitoring.get_tool(tool) for tool in range(6)])
    """
    command = [python, write(tmp_path, code)]
    variables = {"PYTHONPATH": f"{tmp_path}/site:{IMPORTS['PYTHONPATH']}"}
    run = rollcage(*command, env=variables)
    assert run.stdout.startswith("my sitecustomize\n"), run
    assert (run.returncode, run.stdout, run.stderr) == (0, bare(*command, env=variables).stdout, "")
