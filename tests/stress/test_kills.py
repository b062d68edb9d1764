"""SIGKILL at random moments, and many processes on one cache. STRESS_SCALE multiplies the kills."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from harness import eventually

pytestmark = pytest.mark.unsanitized


def processes_with(mark):
    """The name of each living process that has the mark in its environment, by pid."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark.encode() in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "comm").read_text().strip()
    return found


def kill(pids):
    """All at one moment, as far as they can tell."""
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


@pytest.mark.parametrize("seed", range(2 * int(os.environ.get("STRESS_SCALE", "1"))))
@pytest.mark.parametrize("victim", ["rollcage-worker", "python", "rollcage"])
def test_kill_at_a_random_moment(victim, seed, job, tree, environment, rollcage, tmp_path):
    chance, mark = random.Random(f"{victim}{seed}"), uuid.uuid4().hex
    with subprocess.Popen(
        [tree.rollcage, *job.mistaken, "lingers"],
        env={**environment, **job.variables, "MARK": mark},
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        output = "".join(process.stdout.readline() for _ in range(chance.randint(1, 3)))
        time.sleep(chance.uniform(0, 0.05))
        running = processes_with(mark)
        victims = [pid for pid, name in running.items() if name.rstrip("0123456789.") == victim]
        assert victims, running
        kill(chance.sample(victims, chance.randint(1, len(victims))))
        process.stdin.close()
        output += process.stdout.read()

    assert job.output.startswith(output)
    assert victim != "rollcage-worker" or output == job.output
    assert eventually(lambda: not processes_with(mark)), processes_with(mark)
    # Whatever is visible is whole.
    folders = list(tmp_path.glob("rollcage-reports/[!.]*"))
    for name in ("finding", "calls", "versions"):
        assert all(json.loads((folder / f"{name}.json").read_text()) is not None for folder in folders)
    assert not folders or rollcage("report", "rollcage-reports").returncode == 0
    again = rollcage(*job.correct, env=job.variables)
    assert (again.stdout, again.stderr) == (job.output, "")


def test_template_that_hangs_as_it_loads_ends_with_the_program(compiling):
    code = """
        ctypes.CDLL(STAND_IN)
        os.environ["STAND_IN_HANGS_AT_LOAD"] = "1"
        threading.Thread(target=stand_in, args=[""]).start()
        while not Path("loading").exists():
            time.sleep(0.01)
        say(len(helpers()))
        os._exit(0)
    """
    mark = uuid.uuid4().hex
    assert compiling(code, env={"MARK": mark}).said == [[1]]
    assert eventually(lambda: not processes_with(mark))


def test_fork_while_other_threads_compile(compiling):
    code = """
        def compile_some():
            return {stand_in(f"// {os.getpid()} {threading.get_ident()} {n}").status for n in range(5)}

        stand_in("")
        threads = [threading.Thread(target=compile_some) for _ in range(4)]
        children = []
        for thread in threads * 3:
            thread.ident or thread.start()
            children.append(os.fork())
            if children[-1] == 0:
                signal.alarm(60)
                os._exit(max(compile_some()))
        say(*{os.waitpid(child, 0)[1] for child in children})
    """
    run = compiling(code, env={"PYTHONWARNINGS": "ignore"})
    assert (run.said, run.rules) == ([[0]], [])


@pytest.mark.parametrize("limit", [1 << 30, 8000])
def test_64_processes_share_one_cache(limit, compiling, job, rollcage, tmp_path):
    code = f"""
        from stress.job import link
        for process in range(64):
            if os.fork() == 0:
                numbers = [(process + step) % {job.STEPS} for step in range(3)]
                os.write(1, "".join(f"said {{json.dumps([n, link(JITLINK, n)])}}\\n" for n in numbers).encode())
                os._exit(0)
        for process in range(64):
            assert os.wait()[1] == 0
    """
    run = compiling(code, f"--cache-size={limit}")
    assert (len(run.said), run.stderr) == (192, "")
    assert {tuple(said) for said in run.said} == set(enumerate(job.output.split()))
    assert rollcage(f"--cache-size={limit}", *job.correct, env=job.variables).stdout == job.output
    assert list(tmp_path.glob("cache/entries/*")) and not list(tmp_path.glob("cache/*/*.part"))
