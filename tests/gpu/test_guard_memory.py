"""--guard-memory and out-of-memory with the real frameworks."""

import sys

import pytest
from gpu.client_programs import CLIENTS, VARIABLES, need
from harness import lines_marked, lines_named

pytestmark = pytest.mark.gpu

PROGRAMS = CLIENTS / "guarded.py"


@pytest.fixture(autouse=True)
def frameworks():
    for client in "torch", "triton", "cupy", "numba", "jax":
        need(client)


def assert_names_its_lines(finding, name):
    assert lines_marked(PROGRAMS, f"def {name}(", "NAMED") <= lines_named(finding, PROGRAMS), finding
    culprits = lines_marked(PROGRAMS, f"def {name}(", "CULPRIT")
    assert culprits <= lines_named(finding.get("culprit"), PROGRAMS), finding


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("triton_reads_past_a_tensor", "buffer-overrun", "copy read past the end of an array of 2,400 bytes"),
        ("triton_writes_into_the_slack", "buffer-overrun", "4 bytes were written past the end"),
        (
            "pytorchs_own_kernel_leaves_a_tensor",
            "buffer-overrun",
            "wrote past the end of an array of 512 bytes",
        ),
        ("triton_is_given_a_freed_tensor", "argument-freed", "points into freed memory"),
        ("cupys_first_array_is_overrun", "buffer-overrun", "bytes 2,404 to 2,407"),
        ("numba_writes_before_an_array", "buffer-overrun", "bytes -4 to -1"),
        ("jaxs_array_is_overrun", "buffer-overrun", "fill wrote past the end of an array of 2,404 bytes"),
    ],
)
def test_stray_is_found(rollcage, name, rule, words):
    run = rollcage("--guard-memory", sys.executable, PROGRAMS, name, env=VARIABLES)
    assert run.rules[:1] == [rule] and words in run.stderr, run
    assert_names_its_lines(run.findings[0], name)


@pytest.mark.parametrize(
    "name",
    [
        "pytorchs_statistics",
        "pytorchs_streams",
        "pytorchs_graphs_and_pools",
        "pytorch_in_a_forked_child",
        pytest.param("pytorch_empties_its_cache_to_fit", marks=pytest.mark.whole_gpu),
        "cupys_pool_and_streams",
    ],
)
def test_correct_program_gives_the_same(rollcage, bare, name):
    expected = bare(sys.executable, PROGRAMS, name)
    run = rollcage("--guard-memory", sys.executable, PROGRAMS, name)
    assert (expected.returncode, run.returncode, run.stdout, run.rules) == (0, 0, expected.stdout, []), (
        expected,
        run,
    )
    assert ("--guard-memory guarded" in run.stderr) == (
        "graphs" in name or "cupy" in name or "fit" in name
    ), run


@pytest.mark.parametrize(
    ("setting", "sees_tensors"),
    [("expandable_segments:True", False), ("backend:cudaMallocAsync", True), ("max_split_size_mb:128", True)],
)
def test_own_setting_of_pytorchs_is_kept_and_mentioned(rollcage, setting, sees_tensors):
    command = [sys.executable, PROGRAMS, "triton_writes_into_the_slack"]
    run = rollcage("--guard-memory", *command, env={"PYTORCH_CUDA_ALLOC_CONF": setting})
    assert (run.returncode, run.rules) == (0, ["buffer-overrun"] * sees_tensors), run
    assert f"PYTORCH_CUDA_ALLOC_CONF={setting}" in run.stderr


def test_own_allocator_of_cupys_is_kept_and_mentioned(rollcage):
    run = rollcage("--guard-memory", sys.executable, PROGRAMS, "cupy_with_its_own_allocator")
    assert (run.stdout, run.rules) == ("3.0\n", []) and "own allocator for CuPy" in run.stderr, run


@pytest.mark.parametrize("options", [[], ["--guard-memory"]], ids=["plain", "guarded"])
@pytest.mark.parametrize("name", ["pytorch_leaks", "cupy_leaks"])
def test_out_of_memory_names_the_leak(rollcage, name, options):
    run = rollcage(*options, sys.executable, PROGRAMS, name)
    assert (run.returncode, run.rules) == (1, ["out-of-memory"]), run
    assert_names_its_lines(run.findings[0], name)
    assert run.stderr.count("2 GiB in 4 blocks") == 2, "once on the exception"
    assert ("768 MiB more is free in PyTorch's pool" in run.stderr) == (
        name == "pytorch_leaks" and not options
    ), run
