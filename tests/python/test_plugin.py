"""pytest --rollcage."""

import os
import sys
from xml.etree import ElementTree

import pytest
from python.programs import IMPORTS, ON_BOTH, write

pytestmark = pytest.mark.unsanitized  # pytest starts slowly there, and test_api.py covers the native part

FIVE = """
    def test_1(): wait(live_stream())
    def test_2(): copy_to_nowhere()
    def test_3(): wait(live_stream())
    def test_4(): wait(live_stream())
    def test_5(): wait(live_stream())
"""


@pytest.fixture
def variables(tree):
    return {
        **IMPORTS,
        "PATH": f"{tree.rollcage.parent}:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "rollcage._pytest_plugin,xdist.plugin",
    }


@pytest.fixture
def suite(bare, variables, tmp_path):
    """Runs these tests. `bad` is what was said of each one that did not pass."""

    def run(code, *options):
        script = write(tmp_path, code, "test_it.py", "import pytest\nfrom client import *\n")
        done = bare(
            sys.executable, "-m", "pytest", script.name, "--junitxml=out.xml", *options, env=variables
        )
        cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase") if done.returncode >= 0 else []
        done.bad = {case.get("name"): f"{part.tag}: {part.text}" for case in cases for part in case}
        return done

    return run


@ON_BOTH
@pytest.mark.parametrize("options", [[], ["-n2"]], ids=["alone", "xdist"])
def test_a_segfault_becomes_one_failure_with_its_cause(suite, options, where):
    run = suite(FIVE, "--rollcage", *options)
    assert (run.returncode, list(run.bad)) == (1, ["test_2"]), run
    assert "error[host-range-invalid]" in run.bad["test_2"]
    summary = run.stdout.partition(" rollcage: 1 error ")[2]
    assert "test_it.py::test_2: error[host-range-invalid]" in summary and "1 failed, 4 passed" in summary, run


@ON_BOTH
@pytest.mark.parametrize("options", [[], ["-n2"]], ids=["alone", "xdist"])
def test_an_overrun_fails_the_test_that_made_it(suite, variables, options, where):
    """None waits, and the array outlives them."""
    variables["ROLLCAGE_GUARD_MEMORY"] = "1"
    tests = """
        ARRAY = allocate(100)
        @pytest.mark.parametrize("offset", [0, 100, 96, 200, 4])
        def test_at(offset): store(ARRAY + offset)
    """
    run = suite(tests, "--rollcage", *options)
    assert (run.returncode, sorted(run.bad)) == (1, ["test_at[100]", "test_at[200]"]), run
    assert "error[buffer-overrun]" in run.bad["test_at[100]"]


@ON_BOTH
def test_without_the_flag_it_does_nothing(suite, where):
    run = suite(FIVE)
    assert run.returncode == -11 and "rollcage:" not in run.stdout + run.stderr, run


def test_each_finding_goes_to_the_test_that_caused_it(suite):
    code = """
        import subprocess, sys
        def ignore_a_failure(): cuda.cuStreamQuery(dead_stream())
        cuda.cuStreamQuery(dead_stream())
        @pytest.fixture
        def untidy():
            yield
            ignore_a_failure()
        def test_clean(): pass
        def test_ignores(): ignore_a_failure()
        def test_repeats(): ignore_a_failure()
        def test_teardown(untidy): pass
        def test_child(): subprocess.run([sys.executable, "-c", "import client; client.copy_to_nowhere()"])
        def test_skips():
            ignore_a_failure()
            pytest.skip()
        @pytest.mark.xfail
        def test_known(): copy_to_nowhere()
        def test_clean_again(): wait(live_stream())
    """
    run = suite(code, "--rollcage")
    assert {name: text.split(":")[0] for name, text in run.bad.items()} == {
        **dict.fromkeys(["test_ignores", "test_repeats", "test_child", "test_skips"], "failure"),
        "test_teardown": "error",
        "test_known": "skipped",
    }, run
    assert "(no test): error[stream-destroyed]" in run.stdout


def test_a_clean_run_passes_and_leaves_nothing(suite, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --rollcage\n")
    run = suite("import rollcage\ndef test_it(): assert rollcage.is_active()")
    assert run.returncode == 0 and " rollcage: no findings " in run.stdout, run
    assert run.stdout.count("test session starts") == 1 and not (tmp_path / "rollcage-reports").exists()


def test_a_program_that_calls_pytest_is_not_run_twice(bare, variables):
    code = "import pytest; print('once'); raise SystemExit(pytest.main(['--rollcage']))"
    run = bare(sys.executable, "-c", code, env=variables)
    assert (run.returncode, run.stdout) == (4, "once\n") and "start that with `rollcage`" in run.stderr, run
