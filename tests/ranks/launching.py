"""Starts jobs.py under mpirun, and gathers what comes of it."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Run, eventually, require, require_program

JOBS = Path(__file__).with_name("jobs.py")
both_ways = pytest.mark.parametrize("each", [False, True], ids=["one-supervisor", "one-each"])


class Job:
    def __init__(self, command, environment, folder):
        self.folder = folder
        with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
            self.process = subprocess.Popen(
                command, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )

    @property
    def so_far(self):
        streams = [(self.folder / name).read_text() for name in ("stdout", "stderr")]
        return Run(self.process.poll(), *streams, self.folder)

    def await_text(self, text):
        assert eventually(lambda: text in self.so_far.stdout + self.so_far.stderr), self.so_far

    def finish(self):
        (self.folder / "go").touch()
        return self.await_end()

    def await_end(self):
        self.process.wait(25)
        return self.so_far


@contextlib.contextmanager
def started(command, environment, folder):
    job = Job(command, environment, folder)
    try:
        yield job
    finally:
        job.process.terminate()
        job.process.wait()


def require_open_mpi():
    version = subprocess.run([require_program("mpirun"), "--version"], capture_output=True, text=True).stdout
    require("Open MPI" in version, "Open MPI")


def mpi_command(tree, name, *options, ranks=16, each=True):
    """With `each`, every rank has a supervisor, and they are as far apart as those of several hosts."""
    require_open_mpi()
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]
    rollcage = [tree.rollcage, *options]
    program = [sys.executable, "-S", JOBS, tree.program("nccl/libnccl.so.2"), name]
    return [*mpirun, *rollcage, *program] if each else [*rollcage, *mpirun, *program]
