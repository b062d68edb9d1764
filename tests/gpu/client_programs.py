import importlib.util
from pathlib import Path

import pytest
from harness import SOURCE

CLIENTS = Path(__file__).parent / "clients"
VARIABLES = {"PYTHONPATH": SOURCE / "tools/numba_shim", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def need(client):
    if not importlib.util.find_spec(client):
        pytest.skip(f"{client} is not installed")
