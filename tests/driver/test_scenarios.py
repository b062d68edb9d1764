"""Runs tests/driver/scenarios on the test double and on a real GPU, expecting the same of both."""

import re
import subprocess
from typing import NamedTuple

import pytest
from harness import Tree

REAL_GPU_ONLY, STRICT, DOUBLE_ONLY = 1, 2, 4


class Scenario(NamedTuple):
    name: str
    rule: str
    result: str
    traits: int
    evidence: str


def scenarios(tree, program="scenarios"):
    listing = subprocess.check_output([tree.program(program)], env=tree.environment(double=True), text=True)
    rows = [line.split("\t") for line in listing.splitlines()]
    return [
        Scenario(name, rule, result, int(traits), evidence) for name, rule, result, traits, evidence in rows
    ]


def pytest_generate_tests(metafunc):
    if "scenario" not in metafunc.fixturenames:
        return
    wants_mistakes = "mistake" in metafunc.function.__name__
    drivers = ["gpu"] if "real_driver" in metafunc.function.__name__ else ["double", "gpu"]
    cases = [
        pytest.param(
            scenario, driver, id=f"{scenario.name}-{driver}", marks=[pytest.mark.gpu] * (driver == "gpu")
        )
        for scenario in scenarios(Tree(metafunc.config))
        for driver in drivers
        if bool(scenario.rule) == wants_mistakes
        and not scenario.traits & (DOUBLE_ONLY if driver == "gpu" else REAL_GPU_ONLY)
    ]
    metafunc.parametrize(("scenario", "driver"), cases, indirect=["driver"])


def test_mistake_is_explained(scenario, driver, rollcage, tree):
    command = [tree.program("scenarios"), scenario.name]
    if scenario.traits & STRICT:
        assert rollcage(*command).stderr == ""
        command.insert(0, "--strict")
    # A huge frame is also warned of when it is loaded.
    run = rollcage("--suppress=huge-frame", *command)

    assert run.returncode == 0, run
    assert run.stdout.startswith(f"RESULT {scenario.result} "), run
    assert run.rules == [scenario.rule], run
    assert scenario.evidence in run.stderr, run
    assert re.search(r"^  (at|noticed)  .*scenarios/\w+\.cpp:\d+ in ", run.stderr, re.MULTILINE), run
    assert (f"[{scenario.rule}]" in run.stdout) == (scenario.result != "0"), (
        "the error string carries the cause"
    )


# Freed memory is overwritten at once, so that a use of it does not work by luck.
SCRIBBLING = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.perturb=165"}


def test_mistake_on_the_bare_real_driver(scenario, driver, rollcage, bare, tree):
    """A call is refused only if the driver would crash, corrupt or reject it. Else its result is the driver's."""
    command = [tree.program("scenarios"), scenario.name]
    guarded = rollcage(*command)
    refused = "not sent to the driver" in guarded.stderr or scenario.rule == "use-after-fork"
    run = bare(*command, env=SCRIBBLING if refused else {}, timeout=30)
    if refused:
        # A forked child's crash comes as its parent's status.
        crashed = run.returncode < 0 or run.returncode > 128
        assert crashed or re.match("HARMED|RESULT [1-9]", run.stdout), run
    else:
        assert run.stdout.startswith("RESULT ") and run.stdout.split()[:2] == guarded.stdout.split()[:2], run


def test_correct_program_cannot_tell(scenario, driver, rollcage, bare, tree, tmp_path):
    command = [tree.program("scenarios"), scenario.name]
    expected = bare(*command)
    assert expected.stdout.startswith(f"RESULT {scenario.result} "), expected

    run = rollcage(*command)
    assert (run.returncode, run.stdout, run.stderr) == (0, expected.stdout, "")
    assert not (tmp_path / "rollcage-reports").exists()


def test_suppressed_rule_is_neither_reported_nor_refused(rollcage, tree):
    run = rollcage("--suppress", "stream-destroyed", tree.program("scenarios"), "stream_destroyed_twice")
    assert run.rules == ["process-died"]


def test_strict_lets_a_warning_refuse(rollcage, tree):
    run = rollcage("--strict", tree.program("scenarios"), "freed_argument")
    assert run.stdout.startswith("RESULT 1 ")
    assert "error[argument-freed]" in run.stderr


@pytest.mark.parametrize(
    ("name", "status"), [("freed_twice", 9), ("freed_argument", 0), ("default_streams", 0)]
)
def test_error_exitcode_is_for_errors_only(rollcage, tree, name, status):
    assert (
        rollcage("--error-exitcode=9", "sh", "-c", f'"$0" {name}; true', tree.program("scenarios")).returncode
        == status
    )
