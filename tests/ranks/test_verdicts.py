"""Sixteen ranks under mpirun, on stand-ins for the driver and for NCCL, give one verdict for each mistake."""

import json
import shutil
import signal
import time

import pytest
from harness import line_of, lines_marked, lines_named, read_json
from ranks.launching import JOBS, both_ways, mpi_command, started

pytestmark = pytest.mark.unsanitized


def the_verdict(run, rule):
    """Checks that there is one, and that nothing but the odd rank's own findings stands beside it."""
    assert run.stderr.count(f"[{rule}]") == 1 and run.rules.count(rule) == 1, run
    place = run.rules.index(rule)
    for other in run.findings[:place] + run.findings[place + 1 :]:
        assert other.get("cause") == run.incidents[place].name or other["process"]["rank"] == 14, run
    return run.findings[place]


def assert_blames(verdict, function):
    assert verdict["culprit"]["rank"] == 14
    assert lines_marked(JOBS, f"def {function}(", "CULPRIT") & lines_named(verdict["culprit"], JOBS), verdict


@both_ways
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("is_slow", "rank 14 has not come to ncclAllReduce, for which ranks 0-13, 15 have waited"),
        ("never_joins", "rank 14 has not come to ncclCommInitRank"),
        ("holds_up_a_chain", "rank 14 has not come to ncclAllReduce"),
        ("never_sends", "rank 14 has not come to"),
        ("waits_for_its_own_kernel", "rank 14: is waiting for its own kernel spin"),
    ],
)
def test_slow_rank_is_named_in_a_warning(name, text, each, mpirun):
    with mpirun(name, "--hang-after=1.5", "--error-exitcode=9", each=each) as job:
        job.await_text("[rank-missing]")
        run = job.finish()
    verdict = the_verdict(run, "rank-missing")
    assert (run.returncode, verdict["severity"]) == (0, "warning") and text in run.stderr, run
    assert_blames(verdict, name)


@both_ways
def test_ranks_that_wait_for_each_other(each, mpirun):
    with mpirun("takes_another_order", "--hang-after=1.5", each=each) as job:
        job.await_text("[rank-missing]")
    verdict = the_verdict(job.so_far, "rank-missing")
    assert "waited for each other" in verdict["message"] and "culprit" not in verdict


@both_ways
def test_rank_that_has_crashed(each, mpirun):
    with mpirun("crashes", each=each) as job:
        run = job.await_end()
    verdict = the_verdict(run, "rank-missing")
    assert (verdict["severity"], verdict["culprit"]["rank"]) == ("error", 14)
    assert "rank 14: was killed by SIGSEGV" in run.stderr or "rank 14: has ended" in run.stderr, run


def test_rank_that_has_left_early(mpirun):
    with mpirun("exits_early", each=False) as job:
        job.await_text("[rank-missing]")
    verdict = the_verdict(job.so_far, "rank-missing")
    assert (verdict["severity"], verdict["culprit"]["rank"]) == ("error", 14)


def test_rank_whose_supervisor_has_left_with_it(mpirun):
    with mpirun("exits_early", "--hang-after=1.5") as job:
        job.await_text("[rank-missing]")
    assert the_verdict(job.so_far, "rank-missing")["culprit"]["rank"] == 14
    assert "rank 14: has exited" in job.so_far.stderr or "rank 14: did not answer" in job.so_far.stderr


@both_ways
def test_victim_that_gives_up_is_folded_under_the_cause(each, mpirun, rollcage):
    with mpirun("is_given_up_on", each=each) as job:
        run = job.await_end()
    verdict = the_verdict(run, "rank-missing")
    assert verdict["severity"] == "error" and line_of(JOBS, "# USUAL") in lines_named(verdict, JOBS)
    assert_blames(verdict, "is_given_up_on")
    assert "\nrollcage: error[process-died]" not in run.stderr and "and so on rank 0" in run.stderr
    (problem,) = json.loads(rollcage("report", "--json").stdout)["findings"]
    assert problem["rule"] == "rank-missing"
    assert 0 in [consequence["process"]["rank"] for consequence in problem["consequences"]]
    assert "\nConsequences\n  rank 0 " in rollcage("report").stdout
    page = rollcage("report", "--html", "/dev/stdout").stdout
    assert page.count('<td class="at-fault">') == 1 and page.count('<td class="held-up">') == 15


@pytest.mark.parametrize(
    ("name", "function", "what", "each"),
    [
        ("has_another_count", "differ", "count", False),
        ("has_another_count", "differ", "count", True),
        ("has_another_type", "differ", "type", True),
        ("has_another_reduction", "differ", "reduction", False),
        ("has_another_operation", "differ", "operation", True),
        ("has_another_root", "has_another_root", "root", False),
        ("has_another_count_in_a_graph", "has_another_count_in_a_graph", "count", False),
    ],
)
def test_mismatch_with_which_nccl_goes_on(name, function, what, each, mpirun):
    with mpirun(name, each=each) as job:
        run = job.await_end()
    verdict = the_verdict(run, "collective-mismatch")
    assert f"rank 14 differs from the others in the {what} of collective 2 " in verdict["message"]
    assert run.returncode == 0 and "ranks 0-13, 15: nccl" in run.stderr
    assert_blames(verdict, function)


@both_ways
def test_send_that_differs_from_its_receive(each, mpirun):
    with mpirun("sends_another_count", each=each) as job:
        verdict = the_verdict(job.await_end(), "collective-mismatch")
    assert verdict["message"] == "the ranks differ in the count of transfer 1 from rank 14 to rank 15"
    assert "culprit" not in verdict


@both_ways
def test_healthy_job_writes_nothing(each, mpirun, tmp_path):
    with mpirun("is_healthy", each=each) as job:
        run = job.await_end()
    assert (run.returncode, run.stderr) == (0, "") and not (tmp_path / "rollcage-reports").exists()


@both_ways
def test_ranks_that_have_finished_are_not_missing(each, mpirun):
    with mpirun("fails_after_a_long_last_wait", each=each, ranks=4) as job:
        run = job.await_end()
    assert (run.returncode, run.rules) == (1, [])


@both_ways
def test_stuck_job_that_is_ended_says_why(each, mpirun):
    with mpirun("is_slow", each=each) as job:
        job.await_text("begun")
        time.sleep(3)
        job.process.send_signal(signal.SIGTERM)
        run = job.await_end()
    assert_blames(the_verdict(run, "rank-missing"), "is_slow")


@both_ways
def test_healthy_job_that_is_ended_is_silent(each, mpirun):
    with mpirun("works_until_told", each=each, ranks=4) as job:
        job.await_text("begun")
        job.process.send_signal(signal.SIGTERM)
        assert job.await_end().rules == []


def test_two_jobs_in_one_folder_are_kept_apart(tree, environment, tmp_path):
    def start(name):
        (tmp_path / name).mkdir()
        command = mpi_command(tree, name, "--hang-after=1.5", f"--out={tmp_path}/rollcage-reports", ranks=4)
        return started(command, environment, tmp_path / name)

    with start("works_until_told") as healthy, start("is_slow") as stuck:
        stuck.await_text("[rank-missing]")
        assert "rank 2 has not come to ncclAllReduce, for which ranks 0-1, 3 have" in stuck.finish().stderr
        assert "rollcage" not in healthy.so_far.stderr
    assert len(list(tmp_path.glob("rollcage-reports/*/finding.json"))) == 1


def test_report_folds_whatever_the_clocks_say(mpirun, rollcage):
    with mpirun("is_given_up_on", each=False, ranks=3) as job:
        run = job.await_end()
    cause = run.incidents[run.rules.index("rank-missing")] / "finding.json"
    cause.write_text(json.dumps({**read_json(cause), "time": time.time() + 3600}))

    def rules():
        return {problem["rule"] for problem in json.loads(rollcage("report", "--json").stdout)["findings"]}

    assert rules() == {"rank-missing"}
    shutil.rmtree(cause.parent)
    assert rules() == {"process-died"}
