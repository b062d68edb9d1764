"""`rollcage status`, and what a job that is told to stop says."""

import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest
from harness import SOURCE, eventually, line_of, lines_marked, lines_named, on_both
from python.programs import PYTHONS
from ranks.launching import JOBS, mpi_command, started

pytestmark = pytest.mark.unsanitized
ALONE = SOURCE / "tests/ranks/alone.py"


@pytest.fixture
def alone(tree, environment, tmp_path):
    def start(name, python=sys.executable):
        return started([tree.rollcage, python, ALONE, name], environment, tmp_path)

    return start


def marked(name):
    return line_of(ALONE, f"# {name}")


def processes_of(rollcage, subject):
    (job,) = json.loads(rollcage("status", subject, "--json").stdout)["jobs"]
    return job["processes"]


@on_both
def test_running_launch_wait_and_memory(driver, alone, rollcage):
    with alone("waits") as job:
        job.await_text("ready")
        time.sleep(0.5)
        (process,) = processes_of(rollcage, job.process.pid)
        text = rollcage("status", process["pid"]).stdout
        run = job.await_end()
    (running,), (thread,), (memory,) = process["gpu"]["running"], process["threads"], process["memory"]
    assert running["kernel"] == "spin" and marked("SPINS") in lines_named(running, ALONE)
    assert process["gpu"]["queued"] == 2
    assert thread["call"] == "cuCtxSynchronize" and 0 < thread["seconds"] < 5
    assert marked("WAITS") in lines_named(thread, ALONE)
    assert (memory["bytes"], memory["blocks"]) == (3 << 20, 3) and marked("HOLDS") in lines_named(
        memory, ALONE
    )
    assert (
        "runs spin, launched at" in text and "2 launches are queued" in text and "3 MiB in 3 blocks" in text
    )
    assert (run.returncode, run.stderr, run.rules) == (0, "", [])


@pytest.mark.parametrize("python", PYTHONS)
def test_threads_of_a_process_that_has_never_called_cuda(python, alone, rollcage):
    with alone("is_stuck_outside_cuda", python) as job:
        job.await_text("ready")
        time.sleep(0.2)
        (process,) = processes_of(rollcage, job.process.pid)
    main, other = process["threads"]
    assert main["at"]["python"][0]["line"] == marked("SLEEPS") and main["id"] == process["pid"]
    assert marked("IS LOCKED") in lines_named(other, ALONE)


def test_compile_under_way(tree, environment, tmp_path, compilers, rollcage):
    code = "from compile.prelude import *; Nvrtc(NVRTC, SLOW_CUDA).compile('-arch=sm_90')"
    command = [tree.rollcage, sys.executable, "-c", code, *compilers.values()]
    with started(command, {**environment, "PYTHONPATH": f"{SOURCE}/tests:{SOURCE}/tools"}, tmp_path) as job:
        assert eventually(
            lambda: "compiling, in nvrtcCompileProgram" in rollcage("status", job.process.pid).stdout
        )


def test_findings_so_far_and_the_list_of_all_jobs(alone, rollcage):
    with alone("frees_twice") as job:
        job.await_text("ready")
        pid = processes_of(rollcage, job.process.pid)[0]["pid"]
        shown = rollcage("status").stdout.partition(f"process {pid} on")[2].partition("\n\n")[0]
    assert "findings   error[" in shown and f"alone.py:{marked('FREES AGAIN')} " in shown


@pytest.mark.parametrize("each", [False, True])
def test_ranks_fold_and_the_odd_one_is_first(each, tree, environment, tmp_path, rollcage):
    with started(mpi_command(tree, "is_slow", each=each), environment, tmp_path) as job:
        job.await_text("begun")
        assert eventually(lambda: "ranks 0-13, 15 have waited" in rollcage("status", job.process.pid).stdout)
        assert eventually(lambda: "ranks 0-13, 15, such as" in rollcage("status", job.process.pid).stdout), (
            rollcage("status", job.process.pid)
        )
        one_rank = processes_of(rollcage, job.process.pid)[3]["pid"]
        for subject in job.process.pid, one_rank, "rollcage-reports":
            whole, odd, others, *_ = rollcage("status", subject).stdout.split("\n\n")
            assert whole.startswith("A job of 16 ranks") and "rank 14 has not come" in whole
            (line,) = lines_marked(JOBS, "def is_slow(", "CULPRIT")
            assert odd.startswith("rank 14, process") and f"jobs.py:{line} in is_slow" in odd
            assert (
                others.startswith("ranks 0-13, 15, such as")
                and "collective 2 of a communicator of 16" in others
            )
        assert job.finish().stderr == ""


def test_other_hosts_answer_through_the_folder(tree, environment, tmp_path, bare):
    apart = ["unshare", "--net", "--map-current-user"]  # from where no supervisor's socket can be seen
    if bare(*apart, "true").returncode != 0:
        pytest.skip("no namespaces")
    with started(mpi_command(tree, "is_slow", ranks=4), environment, tmp_path) as job:
        job.await_text("begun")
        assert "No job of yours" in bare(*apart, tree.rollcage, "status").stdout
        shown = bare(*apart, tree.rollcage, "status", "rollcage-reports").stdout
        assert shown.startswith("A job of 4 ranks") and "\n\nrank 2, process" in shown
        assert job.finish().stderr == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")
def test_another_user_sees_nothing(alone, tree, bare):
    with alone("frees_twice") as job, open(tree.rollcage) as program:
        job.await_text("ready")
        as_nobody = {"user": 65534, "pass_fds": [program.fileno()], "cwd": "/"}
        for subject in [], [job.process.pid]:
            run = bare(f"/proc/self/fd/{program.fileno()}", "status", *subject, **as_nobody)
            assert "No job of yours" in run.stdout or "not part of a job of yours" in run.stderr, run


def test_stopped_supervisor_is_told_of(alone, rollcage):
    with alone("frees_twice") as job:
        job.await_text("ready")
        job.process.send_signal(signal.SIGSTOP)
        shown = rollcage("status", job.process.pid).stdout
        job.process.send_signal(signal.SIGCONT)
    assert shown == f"The job of process {job.process.pid} does not answer; it may be stopped\n"


@pytest.mark.parametrize(
    ("subject", "said"),
    [
        ("4194305", "is not part of a job"),
        ("no/such", "no running job"),
        ("none", "no running job"),
        (ALONE, "is a file"),
    ],
)
def test_subject_that_is_no_job(subject, said, rollcage, tmp_path):
    run = rollcage("status", subject)
    assert (run.returncode, run.stdout) == (2, "") and said in run.stderr and not list(tmp_path.iterdir())


def test_watch_redraws_until_the_job_ends(alone, tree):
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "rows", "40", "cols", "160"], stdin=terminal, check=True)
    with alone("waits") as job:
        job.await_text("ready")
        subprocess.run(
            [tree.rollcage, "status", "--watch", str(job.process.pid)],
            stdout=terminal,
            check=True,
            timeout=30,
        )
    assert os.read(screen, 1 << 16).count(b"\x1b[HA job of 1 process") >= 2


@on_both
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stuck_wait_is_reported_before_sigkill(driver, number, alone):
    with alone("waits") as job:
        job.await_text("ready")
        time.sleep(2)
        job.process.send_signal(number)
        job.await_text("incident ")
        job.process.kill()
        run = job.await_end()
    (finding,) = run.findings
    assert finding["rule"] == "wait-stuck" and finding["outcome"] == f"the job was then sent {number.name}"
    assert marked("SPINS") in lines_named(finding["culprit"], ALONE) and run.returncode == -signal.SIGKILL


def test_post_mortem_folds_under_that(alone):
    with alone("waits_with_no_handler") as job:
        job.await_text("ready")
        time.sleep(2)
    run = job.so_far
    assert run.rules == ["wait-stuck", "process-died"] and run.findings[1]["cause"] == run.incidents[0].name


@on_both
def test_job_of_short_waits_is_ended_in_silence(driver, alone):
    with alone("waits_briefly") as job:
        job.await_text("ready")
        time.sleep(2)
    assert job.so_far.stderr == "saved\n"
