"""tools/compare, which is how other people's suites are run, sees a difference where there is one."""

import sys

import pytest
from harness import SOURCE

SUITE = """
import ctypes, os

def test_same():
    assert os.getpid()

def test_mistake():
    if "LD_AUDIT" in os.environ:
        assert ctypes.CDLL("libcuda.so.1").cuStreamQuery(0x1230) == 0

def test_crowded(pytestconfig):
    assert "LD_AUDIT" not in os.environ or not hasattr(pytestconfig, "workerinput")
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize(("chosen", "differences"), [("test_same", 0), ("test_same or test_mistake", 1)])
def test_outcomes_and_findings_are_compared(chosen, differences, bare, tmp_path):
    (tmp_path / "suite.py").write_text(SUITE)
    run = bare(sys.executable, SOURCE / "tools/compare/compare.py", "suite.py", "out", "-k", chosen)
    assert run.returncode == differences, run
    assert run.stdout.count(f"  {differences} outcomes differ\n") == 2
    assert run.stdout.count("test_mistake: passed, then failed with ") == 4 * differences
    assert run.stdout.count("error[handle-invalid] in ") == 2 * differences


@pytest.mark.unsanitized
def test_a_difference_that_needs_company_is_shown_and_passes(bare, tmp_path):
    (tmp_path / "suite.py").write_text(SUITE)
    run = bare(
        sys.executable, SOURCE / "tools/compare/compare.py", "suite.py", "out", "-k", "crowded", "-n", "1"
    )
    assert run.returncode == 0, run
    assert (run.stdout.count("  1 outcomes differ\n"), run.stdout.count("  0 outcomes differ alone\n")) == (
        2,
        2,
    )
