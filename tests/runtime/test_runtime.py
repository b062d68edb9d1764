"""Runs the library's GoogleTest suites, each with what it needs, and the property test of lifetimes."""

import re

import pytest
from harness import SOURCE, without_randomisation

DRIVERS = ["double", pytest.param("gpu", marks=pytest.mark.gpu)]
ENDINGS = re.findall(r"TEST\(Ending, (\w+)\)", (SOURCE / "tests/runtime/stream_test.cpp").read_text())


def assert_passed(run):
    assert run.returncode == 0 and re.search(r"PASSED  \] [1-9]", run.stdout), run


@pytest.mark.parametrize("suites", ["Host*", "Compile*", pytest.param("Gpu*", marks=pytest.mark.gpu)])
def test_suites(suites, bare, tree, toolkit, tmp_path):
    assert_passed(bare(tree.program("runtime_test"), f"--gtest_filter={suites}", env=toolkit))
    assert not (tmp_path / "rollcage-reports").exists()


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("suites", ["DriverMemory*", "Driver*-DriverMemory*"])
def test_driver_suites(suites, bare, tree):
    assert_passed(bare(tree.program("runtime_test"), f"--gtest_filter={suites}"))


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_endings(ending, bare, tree):
    assert_passed(bare(tree.program("runtime_test"), f"--gtest_filter=Ending.{ending}"))


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_guard_finds_nothing_in_the_endings(rollcage, tree):
    for ending in ["InAForkedChild", "AtExit", "AfterOtherCodeResetsTheContext"]:
        run = rollcage(tree.program("runtime_test"), f"--gtest_filter=Ending.{ending}")
        assert_passed(run)
        assert run.rules == [], run


@pytest.mark.unsanitized
def test_a_fork_while_the_first_context_is_made(bare, tree):
    variables = {"DOUBLE_START_SECONDS": "1"}
    assert_passed(bare(tree.program("runtime_test"), "--gtest_filter=SlowStart.*", env=variables))


def test_a_library_loaded_by_a_relative_path_finds_its_worker(bare, tree, toolkit, tmp_path):
    (tmp_path / "near").symlink_to(tree.stage / "lib")
    variables = {**toolkit, "LD_LIBRARY_PATH": "near"}
    run = bare(tree.program("runtime_test"), "--gtest_filter=MovedProgram.*", env=variables)
    assert_passed(run)
    assert run.stderr == ""  # without its worker, the library would say so


def test_a_compiler_crash_leaves_an_incident_under_rollcage(rollcage, tree, toolkit):
    run = rollcage(tree.program("runtime_test"), "--gtest_filter=CompileSource.ACrash*", env=toolkit)
    assert_passed(run)
    (incident,) = run.incidents
    assert (incident / "job.json").exists()


@pytest.mark.parametrize(
    ("program", "first", "seeds"),
    [
        ("runtime_lifetimes", 0, 10),
        pytest.param("runtime_lifetimes_tsan", 100, 10, marks=pytest.mark.unsanitized),
        *(pytest.param("runtime_lifetimes", first, 4, marks=pytest.mark.gpu) for first in range(0, 16, 4)),
    ],
)
def test_random_lifetimes(program, first, seeds, bare, tree, tmp_path):
    (tmp_path / "leaks").write_text("leak:libcuda.so\n")  # the double never frees
    variables = {"ASAN_OPTIONS": "detect_leaks=1", "LSAN_OPTIONS": "suppressions=leaks"}
    prefix = without_randomisation() if "tsan" in program else []
    run = bare(*prefix, tree.program(program), first, seeds, env=variables)
    assert run.returncode == 0, run
    assert int(run.stdout) > 0, "no release had to wait for another stream"
