"""numba-context-argument, with a wrapper that stands where Numba's does. tests/clients has the real one."""

import sys

import pytest
from harness import on_both
from python.programs import IMPORTS, write

WRAPPER = """
    def bind(libfn, *prototype):
        libfn.argtypes = prototype
        def safe_cuda_api_call(*arguments):
            return libfn(*arguments)
        return safe_cuda_api_call
"""
# ctypes passes an argument beyond the prototype, which stands for what is left in the register.
SHORT = """
    start()
    for _ in range(2):
        print(bind(cuda.cuCtxGetDevice_v2, ctypes.c_void_p)(ctypes.byref(ctypes.c_int()), 24))
        print(bind(cuda.cuCtxSynchronize_v2)(24))
"""


@pytest.fixture
def command(tmp_path):
    def make(code, package="numba"):
        folder = tmp_path / package / "cuda/cudadrv"
        folder.mkdir(parents=True)
        (tmp_path / package / "__init__.py").write_text("__version__ = '0.62.1'")
        write(folder, WRAPPER, "driver.py", "")
        start = f"from client import *\nfrom {package}.cuda.cudadrv.driver import bind\n"
        # An installed numba-cuda would take the place of this package.
        return [sys.executable, "-S", write(tmp_path, code, start=start)]

    return make


@on_both
def test_crashes_bare_fails_unrepaired_and_works_repaired(driver, command, bare, rollcage):
    program = command(SHORT)
    assert bare(*program, env=IMPORTS).returncode == -11
    run = rollcage(*program, env=IMPORTS)
    assert (run.stdout.split(), run.rules) == (["0"] * 4, ["numba-context-argument"]), run
    assert "repair[numba-context-argument]: Numba 0.62.1 called cuCtxGetDevice_v2" in run.stderr
    run = rollcage("--no-repair", *program, env=IMPORTS)
    assert run.stdout.split() == ["201"] * 4 and "error[numba-context-argument]" in run.stderr, run


def test_a_numba_that_passes_the_context_is_left_alone(command, rollcage):
    run = rollcage(*command("print(bind(cuda.cuCtxSynchronize_v2, ctypes.c_void_p)(start()))"), env=IMPORTS)
    assert (run.stdout, run.stderr) == ("0\n", "")


def test_another_caller_is_not_repaired(command, rollcage):
    run = rollcage(*command(SHORT, package="other"), env=IMPORTS)
    assert run.rules and "numba-context-argument" not in run.rules, run
