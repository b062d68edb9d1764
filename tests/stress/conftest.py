import subprocess
import sys
from pathlib import Path

import pytest
from harness import SOURCE


class Job:
    """The command of job.py, and what it prints without Rollcage."""

    STEPS = 6

    def __init__(self, library):
        self.correct = [sys.executable, Path(__file__).with_name("job.py"), library, str(self.STEPS)]
        self.mistaken = [*self.correct, "mistakes"]
        # With NVIDIA's cache on, nvJitLink would look in the double for the driver's private tables.
        self.variables = {"PYTHONPATH": f"{SOURCE}/tests:{SOURCE}/tools", "CUDA_CACHE_DISABLE": "1"}
        self.output = subprocess.check_output(self.correct, env=self.variables, text=True)
        assert len(set(self.output.split())) == self.STEPS


@pytest.fixture(scope="session")
def job(compilers):
    return Job(compilers["jitlink"])
