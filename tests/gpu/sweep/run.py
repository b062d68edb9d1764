"""Runs cases of the sweep in as few processes as they allow."""

import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from arguments import PTX

PROCESSES = 12
HERE = Path(__file__).parent
# Freed memory is overwritten at once, so that a use of it does not work by luck.
SCRIBBLING = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.perturb=165"}


def outcomes_of(cases, launcher, environment, folder, alone=False):
    """For each case's name, its result, "crashed", "hung" or why it is unavailable."""
    outcomes = {}

    def run_share(left):
        own = Path(tempfile.mkdtemp(dir=folder))
        (own / "kernels.ptx").write_bytes(PTX)
        while left:
            (own / "cases").write_bytes(pickle.dumps(left))
            command = [*launcher, sys.executable, HERE / "calls.py", "cases"]
            with open(own / "stderr", "a") as errors:
                output = subprocess.run(
                    command,
                    cwd=own,
                    env={**environment, **SCRIBBLING},
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    text=True,
                ).stdout
            done = dict(line.split("\t") for line in output.splitlines()) or {left[0][0]: "crashed"}
            outcomes.update(done)
            left = left[len(done) :]

    shares = len(cases) if alone else PROCESSES
    with ThreadPoolExecutor(PROCESSES) as pool:
        list(pool.map(run_share, [cases[start::shares] for start in range(shares)]))
    return outcomes
