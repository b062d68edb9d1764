import os

import pytest
from compile.running import cuda_root


@pytest.fixture
def toolkit():
    """The variables of a program that compiles. NVRTC would look in the double for the driver's private tables."""
    return {"CUDA_HOME": cuda_root(), "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
