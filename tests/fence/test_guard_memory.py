"""--guard-memory on the driver's own calls, on the test double and on a real GPU."""

import re
from pathlib import Path

import pytest
from driver.test_scenarios import DOUBLE_ONLY, REAL_GPU_ONLY, scenarios
from harness import Tree, lines_marked, lines_named, on_both

OVERRUNS = Path(__file__).with_name("overruns.cpp")


def pytest_generate_tests(metafunc):
    if "scenario" not in metafunc.fixturenames:
        return
    wants_mistakes = "mistake" in metafunc.function.__name__
    cases = [
        pytest.param(
            scenario, driver, id=f"{scenario.name}-{driver}", marks=[pytest.mark.gpu] * (driver == "gpu")
        )
        for scenario in scenarios(Tree(metafunc.config), "guarded")
        for driver in ("double", "gpu")
        if bool(scenario.rule) == wants_mistakes
        and scenario.rule != "by-itself"
        and not scenario.traits & (DOUBLE_ONLY if driver == "gpu" else REAL_GPU_ONLY)
    ]
    metafunc.parametrize(("scenario", "driver"), cases, indirect=["driver"])


def marked(name, mark):
    return lines_marked(OVERRUNS, f"MISTAKE({name},", mark)


def test_mistake_is_found(scenario, driver, rollcage, tree):
    run = rollcage("--guard-memory", tree.program("guarded"), scenario.name)

    assert run.returncode == 0 and run.stdout.startswith(f"RESULT {scenario.result} "), run
    assert run.rules == [scenario.rule] and scenario.evidence in run.stderr, run
    (finding,) = run.findings
    named = lines_named(finding, OVERRUNS)
    assert marked(scenario.name, "NAMED") <= named and not marked(scenario.name, "CLEARED") & named, run
    if culprits := marked(scenario.name, "CULPRIT"):
        assert lines_named(finding["culprit"], OVERRUNS) == culprits, run


def test_correct_program_cannot_tell(scenario, driver, rollcage, bare, tree):
    command = [tree.program("guarded"), scenario.name]
    expected = bare(*command)
    assert f"RESULT {scenario.result} " in expected.stdout, expected
    run = rollcage("--guard-memory", *command)
    assert (run.returncode, run.stdout, run.rules) == (0, expected.stdout, []), run
    assert run.stderr == "" or "capture" in scenario.name, run


@on_both
@pytest.mark.unsanitized
def test_overrun_is_not_seen_by_default(rollcage, tree):
    run = rollcage(tree.program("guarded"), "one_byte_too_many")
    assert (run.returncode, run.stderr) == (0, "")


@on_both
def test_array_is_shared_with_a_process_that_does_not_guard_its_own(rollcage, tree):
    run = rollcage("--guard-memory", tree.program("guarded"), "shared_with_another_process")
    assert (run.stdout.count("RESULT 0 "), run.stderr) == (2, ""), run


@on_both
@pytest.mark.whole_gpu
def test_small_arrays_go_unguarded_before_they_fill_the_device(rollcage, tree):
    run = rollcage(
        "--guard-memory",
        tree.program("guarded"),
        "more_small_arrays_than_pages",
        env={"DOUBLE_MEMORY_MIB": 2048},
    )
    assert run.stdout.startswith("RESULT 0 ") and not run.rules, run
    share = re.fullmatch(
        r"rollcage: --guard-memory guarded ([\d,]+) of ([\d,]+) arrays .* memory was short\n", run.stderr
    )
    guarded, arrays = (int(number.replace(",", "")) for number in share.groups())
    assert arrays // 60 < guarded < arrays // 30


@on_both
@pytest.mark.whole_gpu
def test_freed_arrays_make_room_for_any_call(rollcage, tree):
    run = rollcage("--guard-memory", tree.program("guarded"), "freed_arrays_make_room")
    assert (run.stdout.split()[:2], run.stderr) == (["RESULT", "0"], ""), run


@pytest.mark.parametrize(
    ("own", "seen", "is_mentioned"),
    [(None, "cuda_async", False), ("platform", "platform", False), ("bfc", "bfc", True)],
)
def test_jax_is_sent_to_the_driver_unless_it_has_a_setting(rollcage, own, seen, is_mentioned):
    variable = "XLA_PYTHON_CLIENT_ALLOCATOR"
    run = rollcage("--guard-memory", "printenv", variable, env={variable: own} if own else {})
    assert (run.stdout, variable in run.stderr) == (seen + "\n", is_mentioned)
    assert rollcage("printenv", variable).stdout == ""
