"""The user's own Python line, on this interpreter and on any others that ROLLCAGE_TEST_PYTHONS lists."""

import os
import sys
import textwrap

import pytest
from harness import line_of

PYTHONS = [sys.executable, *filter(None, os.environ.get("ROLLCAGE_TEST_PYTHONS", "").split(os.pathsep))]

FRAMEWORK = """
    import ctypes, sys
    cuda = getattr(ctypes, sys.argv[1])("libcuda.so.1")  # PyDLL holds the GIL, and CDLL lets it go
    context = ctypes.c_void_p()
    cuda.cuInit(0); cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0); cuda.cuCtxSetCurrent(context)

    class Stream:
        def __init__(self):
            self.handle = ctypes.c_void_p()
            cuda.cuStreamCreate(ctypes.byref(self.handle), 0)
        def close(self):
            cuda.cuStreamDestroy_v2(self.handle)
        def query(self):
            return cuda.cuStreamQuery(self.handle)
"""
PROGRAM = """
    import threading
    from numba import Stream

    def setup():
        for _ in range(300):  # long enough for the interpreter to specialise the call
            stream = Stream()  # made
        return stream

    def résultat(stream):
        yield [stream.query() for _ in range(5)]  # used

    stream = setup()
    worker = threading.Thread(target=lambda: stream.close())  # ended
    worker.start(); worker.join()
    print(next(résultat(stream)))
"""
CELLS = """
    from numba import Stream
    stream = Stream(); stream.close()
    for number in range(1, 6):
        exec(compile("\\n" * number + "stream.query()", f"<cell {number}>", "exec"))
"""


@pytest.fixture
def run_python(rollcage, tmp_path):
    packages = tmp_path / "site-packages"
    (packages / "numba").mkdir(parents=True)
    (packages / "numba/__init__.py").write_text(textwrap.dedent(FRAMEWORK))

    def run(python, source, library):
        (tmp_path / "求解.py").write_text(textwrap.dedent(source))
        return rollcage(python, "求解.py", library, env={"PYTHONPATH": packages})

    return run


@pytest.mark.parametrize("library", ["CDLL", "PyDLL"])
@pytest.mark.parametrize("python", PYTHONS)
def test_lines_are_the_users_own(python, library, run_python, tmp_path):
    run = run_python(python, PROGRAM, library)
    used, made, ended = (line_of(tmp_path / "求解.py", mark) for mark in ("# used", "# made", "# ended"))
    assert run.stdout == "[400, 400, 400, 400, 400]\n", run
    assert f"at         求解.py:{used} in " in run.stderr
    assert f"cuStreamCreate at 求解.py:{made} in setup" in run.stderr
    assert f"cuStreamDestroy, at 求解.py:{ended} in <lambda>" in run.stderr

    (finding,) = run.findings
    functions = [frame["function"] for frame in finding["at"]["python"] if frame["function"] != "<listcomp>"]
    assert functions == ["query", "résultat", "<module>"]
    assert (finding["count"], run.stderr.count("rollcage:")) == (5, 1)


@pytest.mark.parametrize("python", PYTHONS)
def test_code_that_takes_the_address_of_earlier_code(python, run_python):
    frames = [finding["at"]["python"][1] for finding in run_python(python, CELLS, "CDLL").findings]
    assert [(frame["file"], frame["line"]) for frame in frames] == [
        (f"<cell {n}>", n + 1) for n in range(1, 6)
    ]
