"""The fixture that runs a few lines of Python, after prelude.py, against the compilers."""

import functools
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from harness import SOURCE


@functools.cache
def cuda_root():
    return Path(subprocess.check_output([SOURCE / "tools/find-cuda.sh"], text=True).strip())


def cuda_library(name):
    return next(cuda_root().glob(f"**/lib*/{name}"))


class Compiled:
    """A run. `said` is what it passed to say(), and `rules` is like ["error[compiler-crashed]"]."""

    def __init__(self, run):
        self.status, self.stdout, self.stderr, self.folders = (
            run.returncode,
            run.stdout,
            run.stderr,
            run.incidents,
        )
        self.said = [json.loads(line[5:]) for line in run.stdout.splitlines() if line.startswith("said ")]
        self.rules = [f"{finding['severity']}[{finding['rule']}]" for finding in run.findings]


@pytest.fixture(scope="session")
def compilers(tree):
    """The arguments of prelude.py, in its order."""
    return {
        "nvvm": cuda_library("libnvvm.so.4"),
        "nvrtc": cuda_library("libnvrtc.so.13"),
        "jitlink": cuda_library("libnvJitLink.so.13"),
        "stand_in": tree.build / "stand-in/libnvrtc.so.99",
        "libdevice": cuda_library("libdevice.10.bc"),
    }


@pytest.fixture
def compiling(bare, rollcage, compilers, tmp_path):
    """Runs under Rollcage unless `guarded` is false, and asserts the exit `status` unless that is None."""

    def run(code, *options, guarded=True, status=0, libraries=None, env=None):
        shutil.rmtree(tmp_path / "rollcage-reports", ignore_errors=True)
        program = "from compile.prelude import *\n" + textwrap.dedent(code)
        command = [*options, sys.executable, "-c", program, *{**compilers, **(libraries or {})}.values()]
        path = ":".join(
            map(str, [SOURCE / "tests", SOURCE / "tools", *filter(None, [os.environ.get("PYTHONPATH")])])
        )
        # NVIDIA's cache would hide a crash.
        variables = {"PYTHONPATH": path, "CUDA_CACHE_DISABLE": "1"}
        if "driver_client" not in code:
            # NVRTC would find the double, and look in it for the driver's private tables.
            # That of NVIDIA's wheel has no run path to its builtins.
            folders = [os.environ.get("LD_LIBRARY_PATH"), str(compilers["nvrtc"].parent)]
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        done = (rollcage if guarded else bare)(*command, env={**variables, **(env or {})})
        assert status in (None, done.returncode), done
        return Compiled(done)

    return run
