"""Many threads, forks and calls. STRESS_SCALE in the environment makes each longer."""

import pytest
from harness import SOURCE, on_both, without_randomisation

THREAD_BUILD = SOURCE / "build/thread"
HOUR = 3600


@on_both
def test_32_threads_make_use_and_end_objects(driver, rollcage, tree):
    run = rollcage("--strict", tree.program("stress"), "threads", timeout=HOUR)
    assert (run.returncode, run.stdout, run.stderr) == (0, "RESULT 0 no error\n", "")


@pytest.mark.unsanitized  # 32 readers of debug information at once would be too slow
def test_32_threads_make_one_incident(rollcage, tree):
    run = rollcage(tree.program("stress"), "threads_make_one_mistake")
    assert run.stdout.startswith("RESULT 0 "), run
    assert [(finding["rule"], finding["count"]) for finding in run.findings] == [("handle-invalid", 16_000)]


@on_both
@pytest.mark.unsanitized  # ASan's own locks do not survive a fork
def test_fork_while_other_threads_are_in_calls(driver, rollcage, tree):
    run = rollcage(tree.program("stress"), "fork_during_calls", timeout=HOUR)
    assert run.stdout.startswith("RESULT 0 "), run
    assert set(run.rules) == {"use-after-fork"}


@pytest.mark.unsanitized  # ASan holds freed memory back
def test_memory_stays_flat(rollcage, tree):
    run = rollcage(tree.program("stress"), "many_calls", timeout=HOUR)
    print(run.stdout)
    assert (run.returncode, run.stderr) == (0, "")
    (_, early), (calls, late) = (map(int, line.split()) for line in run.stdout.splitlines()[:2])
    assert calls >= 4_000_000
    assert late - early < 512


@pytest.mark.unsanitized
def test_tracker_under_thread_sanitizer(bare, tree):
    run = bare(*without_randomisation(), tree.program("tracker_threads"))
    assert (run.returncode, run.stdout, run.stderr) == (0, "0 lost, 0 left alive\n", "")


@pytest.mark.unsanitized
@pytest.mark.skipif(not THREAD_BUILD.exists(), reason="`make stress` builds it")
@pytest.mark.parametrize("name", ["threads", "threads_make_one_mistake"])
def test_guard_under_thread_sanitizer(name, bare):
    variables = {
        "LD_AUDIT": THREAD_BUILD / "src/librollcage-audit.so",
        "TSAN_OPTIONS": "exitcode=0",
        "STRESS_SCALE": 2,
    }
    run = bare(*without_randomisation(), THREAD_BUILD / "tests/stress", name, env=variables, timeout=HOUR)
    assert (run.returncode, run.stdout[:9], "not guarded" in run.stderr) == (0, "RESULT 0 ", False), run
    # The recording is written with no lock, and its reader is made to bear what it finds.
    reports = run.stderr.split("WARNING: ThreadSanitizer")[1:]
    assert [report for report in reports if "(memfd:rollcage " not in report] == []
