import importlib.util
from pathlib import Path

import pytest

CLIENTS = Path(__file__).parent / "clients"
VARIABLES = {"PYTHONPATH": CLIENTS, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def need(client):
    if not importlib.util.find_spec(client):
        pytest.skip(f"{client} is not installed")
