"""The user's own Python line, on each interpreter."""

import re
import textwrap

import pytest
from harness import line_of
from python.programs import PYTHONS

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

    class Layer:  # each call passes through C, and so leaves one of the interpreter's own frames
        def __call__(self, layers):
            return self(layers - 1) if layers else Stream()

    wrapped = Layer()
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
THREADS = """
    import threading
    from numba import Stream

    def work(number):
        for _ in range(50):
            if number % 2 == 0:
                stream.query()  # even
            else:
                stream.query()  # odd
        all_done.wait()

    stream = Stream(); stream.close()
    all_done = threading.Barrier(40)
    for number in range(40):
        threading.Thread(target=work, args=[number]).start()
"""
CELLS = """
    from numba import Stream
    stream = Stream(); stream.close()
    for number in range(1, 6):
        exec(compile("\\n" * number + "stream.query()", f"<cell {number}>", "exec"))
"""
# Each case makes a stream from a stack that is much like an earlier one. Its finding says where.
ALIKE = """
    import numba, os

    def keep(stream):
        stream.close()
        exec(compile("stream.query()", f"<case {len(kept)}>", "exec"), {"stream": stream})
        kept.append(stream)

    def often(make, times=3):
        for _ in range(times):
            make().close()
        keep(make())

    def defined(file, source):
        names = {"numba": numba}
        exec(compile(source, file, "exec"), names)
        return names["make"]

    kept = []
    often(lambda: numba.wrapped(0))  # shallow
    often(lambda: numba.wrapped(150))  # far in
    often(lambda: numba.wrapped(150))  # as deep
    often(lambda: numba.wrapped(0), 9000)  # long enough to forget the depth
    often(lambda: numba.wrapped(150))  # deep again
    for file in ("site-packages/numba/more.py", "mine.py", "site-packages/numba/more.py", "yours.py"):
        often(defined(os.path.abspath(file), "def make(): return numba.wrapped(2)"))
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


@pytest.mark.parametrize("python", PYTHONS)
def test_stacks_that_are_alike_keep_their_own_lines(python, run_python, tmp_path):
    run = run_python(python, ALIKE, "CDLL")
    marks = ["# shallow", "# far in", "# as deep", "# long enough", "# deep again", "keep(make())"]
    *lambdas, caller = (f"求解.py:{line_of(tmp_path / '求解.py', mark)}" for mark in marks)
    made = re.findall(r"cuStreamCreate at (\S+) in", run.stderr)
    assert made == [*lambdas, caller, "mine.py:1", caller, "yours.py:1"], run


@pytest.mark.parametrize("python", PYTHONS)
def test_threads_that_run_one_function_at_once(python, run_python, tmp_path):
    """Without a GIL each has its own copy of the bytecode, and the list of copies grows as they come."""
    run = run_python(python, THREADS, "CDLL")
    lines = [line_of(tmp_path / "求解.py", mark) for mark in ("# even", "# odd")]
    counts = {finding["at"]["python"][1]["line"]: finding["count"] for finding in run.findings}
    assert counts == dict.fromkeys(lines, 20 * 50), run
