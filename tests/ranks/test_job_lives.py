"""Verdicts in jobs that do not begin and end all at once, or that go on after trouble."""

import os
import shlex
import signal
import subprocess

import pytest
from ranks.launching import both_ways, mpi_command, started

pytestmark = pytest.mark.unsanitized


@both_ways
def test_member_of_a_subgroup_is_not_taken_for_the_rank_of_its_number(each, mpirun):
    with mpirun("joins_a_subgroup_late", each=each, ranks=3) as job:
        run = job.await_end()
    assert (run.returncode, run.rules) == (0, [])


def test_rank_of_an_earlier_job_is_not_missing_from_the_next(tree, environment, tmp_path):
    program = shlex.join(map(str, mpi_command(tree, "joins_late")[-5:]))
    once = f"RANK=0 {program} & RANK=1 {program}; wait; rm started-*"
    variables = {**environment, "WORLD_SIZE": "2", "MASTER_PORT": "1"}
    with started(
        [tree.rollcage, "sh", "-c", f"for RUN in 1 2; do export RUN; {once}; done"], variables, tmp_path
    ) as job:
        run = job.await_end()
    assert (run.returncode, run.stderr) == (0, "")


def test_run_that_repeats_an_id_has_its_own_verdict(mpirun, tmp_path):
    for count in 1, 2:
        with mpirun("has_another_count", ranks=3) as job:
            assert job.await_end().rules == ["collective-mismatch"] * count
        for path in [*tmp_path.glob("world-*"), *tmp_path.glob("started-*")]:
            path.unlink()


@both_ways
def test_crash_after_a_slow_rank_has_come_stands_alone(each, mpirun):
    with mpirun("fails_after_a_slow_rank_has_come", "--hang-after=1.5", each=each, ranks=3) as job:
        job.await_text("[rank-missing]")
        run = job.finish()
    assert "\nrollcage: error[process-died]" in run.stderr and not any("cause" in one for one in run.findings)
    assert run.findings[0]["severity"] == "warning"


def test_signal_that_is_survived_ends_no_watch(mpirun):
    with mpirun("goes_on_after_a_signal", "--hang-after=1.5", ranks=3) as job:
        job.await_text("begun")
        for supervisor in rollcage_children_of(job.process.pid):
            os.kill(supervisor, signal.SIGINT)
        job.await_text("[rank-missing]")
        (finding,) = job.finish().findings
    assert finding["culprit"]["rank"] == 1 and "until_told" in str(finding["culprit"])


def rollcage_children_of(pid):
    return map(int, subprocess.check_output(["pgrep", "-P", str(pid), "-x", "rollcage"]).split())


@pytest.mark.parametrize("options", [[], ["--suppress=collective-mismatch"]])
def test_job_that_starts_again_is_judged_again(options, mpirun):
    with mpirun("starts_again_after_a_mismatch", "--hang-after=1.5", *options, each=False, ranks=3) as job:
        job.await_text("[rank-missing]")
        assert job.finish().rules == ["collective-mismatch", "rank-missing"][len(options) :]


def test_slow_rank_among_the_threads_of_one_process(mpirun):
    with mpirun("has_a_thread_for_each_rank", "--hang-after=1.5", ranks=1) as job:
        job.await_text("[rank-missing]")
        culprit = job.finish().findings[0]["culprit"]
    assert culprit == {"at": {"python": [], "native": []}, "rank": 1}


def test_what_supervisors_tell_each_other_is_hidden_from_git(mpirun, bare, tmp_path):
    with mpirun("is_slow", "--hang-after=1.5", ranks=2) as job:
        job.await_text("[rank-missing]")
        job.finish()
    assert list(tmp_path.glob("rollcage-reports/.ranks/round-*/closed"))
    bare("git", "init", "-q")
    untracked = bare("git", "ls-files", "--others", "--exclude-standard").stdout
    assert "stdout" in untracked and "rollcage-reports" not in untracked


@pytest.mark.parametrize(("seconds", "rules"), [(3, []), (13, ["wait-stuck"] * 2)])
def test_communicator_is_given_time_to_connect(seconds, rules, tree, environment, tmp_path):
    command = mpi_command(tree, "begun", "--hang-after=1.5", ranks=2, each=False)
    with started(command, {**environment, "SECONDS_TO_CONNECT": str(seconds)}, tmp_path) as job:
        assert job.await_end().rules == rules
