"""The real Numba 0.62, which binds CUDA 13's _v2 context functions, and numba-cuda's exceptions."""

import importlib.util
import sys

import pytest
from harness import SOURCE
from python.programs import TOOLCHAINS, write

pytestmark = pytest.mark.unsanitized

OLD = TOOLCHAINS / "numba-0.62"
KERNEL = """
    import numpy as np
    from numba import cuda
    @cuda.jit
    def double(values):
        values[cuda.grid(1)] *= 2
    values = cuda.to_device(np.arange(256))
    double[2, 128](values)
    cuda.synchronize()
    print(values.copy_to_host().sum())
"""
CONTEXT_CALLS = """
    from numba import cuda
    for _ in range(3):
        cuda.current_context()
        cuda.synchronize()
    print(cuda.get_current_device().id)
"""


@pytest.mark.skipif(not OLD.exists(), reason="`make test-clients` installs Numba 0.62")
@pytest.mark.parametrize(
    ("code", "output"),
    [
        pytest.param(CONTEXT_CALLS, "0\n", id="double"),
        pytest.param(KERNEL, "65280\n", id="gpu", marks=pytest.mark.gpu),
    ],
)
def test_old_numba_on_a_cuda_13_driver(code, output, bare, rollcage, tmp_path):
    # With no site, an installed numba-cuda cannot take its place.
    command = [sys.executable, "-S", write(tmp_path, code, start="")]
    variables = {"PYTHONPATH": OLD, "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": 0}
    run = rollcage(*command, env=variables)
    assert (run.returncode, run.stdout, run.rules) == (0, output, ["numba-context-argument"]), run
    assert bare(*command, env=variables).returncode != 0
    run = rollcage("--no-repair", *command, env=variables)
    assert (
        run.returncode == 1 and "error[numba-context-argument]" in run.stderr.rpartition("CudaAPIError")[2]
    ), run


@pytest.mark.gpu
@pytest.mark.parametrize("client", ["numba", "cupy", "torch"])
def test_the_clients_own_exception_carries_the_finding(client, rollcage):
    if not importlib.util.find_spec(client):
        pytest.skip(f"{client} is not installed")
    folder = SOURCE / "tests/gpu/clients"
    run = rollcage(sys.executable, folder / "mistaken.py", client, env={"PYTHONPATH": folder})
    assert f"rollcage: error[{run.rules[0]}]" in run.stdout, run
