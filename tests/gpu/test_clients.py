"""Real clients on a real GPU."""

import re
import sys

import pytest
from gpu.client_programs import CLIENTS, VARIABLES, need
from harness import line_of, read_json

pytestmark = pytest.mark.gpu


def assert_saw_everything(run):
    """The program's last call was a deliberate mistake, whose incident shows what had been seen before it."""
    (incident,) = run.incidents
    assert any(
        call["call"].startswith(("cuLaunchKernel", "cuGraphLaunch"))
        for call in read_json(incident / "calls.json")
    )
    assert not [fact for fact in read_json(incident / "versions.json") if fact.startswith("unseen")]


@pytest.mark.parametrize("client", ["numba", "cupy", "torch", "triton", "jax"])
def test_correct_client_cannot_tell(client, bare, rollcage):
    need(client)
    command = [sys.executable, CLIENTS / "correct.py", client]
    expected = bare(*command, env=VARIABLES)
    assert expected.returncode == 0, expected
    run = rollcage(*command, "then a mistake", env=VARIABLES)
    assert (run.returncode, run.stdout, run.rules) == (0, expected.stdout, ["handle-invalid"]), run
    assert_saw_everything(run)


@pytest.mark.parametrize("client", ["cupy", "torch", "jax"])
def test_correct_graphs_are_untouched(client, bare, rollcage):
    need(client)
    command = [sys.executable, CLIENTS / "correct.py", f"{client}_graphs"]
    expected = bare(*command, env=VARIABLES)
    assert expected.returncode == 0, expected
    run = rollcage("--strict", *command, "then a mistake", env=VARIABLES)
    assert (run.returncode, run.stdout, run.rules) == (0, expected.stdout, ["handle-invalid"]), run
    assert_saw_everything(run)
    assert "cuGraphLaunch" in {call["call"] for call in read_json(run.incidents[0] / "calls.json")}


@pytest.mark.parametrize("program", ["static_runtime", "static_runtime_per_thread"])
def test_static_runtime_cannot_tell(program, bare, rollcage, tree):
    run = rollcage("--strict", tree.program(program))
    assert (run.returncode, run.stdout, run.stderr) == (0, bare(tree.program(program)).stdout, ""), run


def test_mistake_on_static_runtime_names_its_line(rollcage, tree):
    run = rollcage(tree.program("static_runtime"), "mistake")
    assert run.stdout.endswith("cudaErrorInvalidResourceHandle\n"), run
    assert (
        f"static_runtime.cu:{line_of(CLIENTS / 'static_runtime.cu', '// the mistake')} in main" in run.stderr
    ), run
    assert_saw_everything(run)


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_a_kernel_for_another_gpu_may_be_asked_about_but_not_launched(loading, rollcage, tree):
    variables = {"CUDA_MODULE_LOADING": loading}
    run = rollcage("--strict", tree.program("unfit_kernel"), "ask", env=variables)
    assert (run.stdout, run.stderr) == ("cudaErrorNoKernelImageForDevice\n", ""), run
    run = rollcage(tree.program("unfit_kernel"), "launch", env=variables)
    assert (run.stdout, run.rules) == ("cudaErrorNoKernelImageForDevice\n", ["no-code-for-gpu"]), run
    assert f"unfit_kernel.cu:{line_of(CLIENTS / 'unfit_kernel.cu', '// the launch')} in main" in run.stderr, (
        run
    )


@pytest.mark.parametrize(
    ("client", "rule"),
    [("numba", "host-range-invalid"), ("cupy", "stream-destroyed"), ("torch", "host-range-invalid")],
)
def test_mistake_becomes_the_clients_exception(client, rule, rollcage):
    need(client)
    script = CLIENTS / "mistaken.py"
    run = rollcage(sys.executable, script, client, env=VARIABLES)
    assert (run.returncode, run.rules) == (0, [rule]), run
    assert run.stdout.startswith("raised "), run
    marked = [
        number for number, text in enumerate(script.read_text().splitlines(), 1) if f"# {client}'s" in text
    ]
    assert marked
    for number in marked:
        assert f"mistaken.py:{number} in use_{client}" in run.stderr, run


BREAKS_A_CAPTURE = """
import contextlib, cupy
stream, other, event = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True), cupy.cuda.Event()
stream.begin_capture()
with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
    {}
stream.end_capture()
"""


@pytest.mark.parametrize(
    "mistake",
    [
        "stream.done",
        "stream.synchronize()",
        "event.record(stream), other.wait_event(event), other.end_capture()",
    ],
)
def test_cupys_broken_capture_names_the_line_that_broke_it(mistake, rollcage):
    need("cupy")
    run = rollcage(sys.executable, "-c", BREAKS_A_CAPTURE.format(mistake))
    assert run.rules == ["capture-invalidated"], run
    assert re.search(r"broken by  cu\w+ on thread .* at <string>:6 ", run.stderr), run
