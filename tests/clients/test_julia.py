"""Julia's ccall, from several threads while its collector runs."""

from pathlib import Path

import pytest
from harness import line_of
from python.programs import ON_BOTH, TOOLCHAINS

JULIA = TOOLCHAINS / "julia/bin/julia"
PROGRAM = Path(__file__).parent / "program.jl"
COMMAND = [JULIA, "--startup-file=no", "--threads=4", PROGRAM]

pytestmark = [
    ON_BOTH,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not JULIA.exists(), reason="`make test-clients` installs Julia"),
]


def test_a_correct_program_cannot_tell(where, bare, rollcage, compilers):
    command = [*COMMAND, "correct", compilers["nvvm"]]
    expected = bare(*command)
    assert expected.returncode == 0, expected
    run = rollcage("--strict", *command)
    assert (run.returncode, run.stdout, run.stderr) == (0, expected.stdout, ""), run


@pytest.mark.parametrize(
    ("case", "code", "rule", "lines"),
    [
        ("second_owner", 1, "device-memory-freed", ["# the copy", "# the free"]),
        ("reset_device", 709, "stream-destroyed", ["# the copy"]),
    ],
)
def test_a_mistake_gets_an_error_code_and_its_lines(where, case, code, rule, lines, rollcage):
    run = rollcage(*COMMAND, case)
    assert (run.returncode, run.stdout, run.rules) == (0, f"{code}\n", [rule]), run
    for mark in lines:
        assert f"program.jl:{line_of(PROGRAM, mark)} in " in run.stderr, run
