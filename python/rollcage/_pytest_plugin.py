"""`pytest --rollcage`. Every pytest loads this file, so without the flag it only declares it."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

import rollcage

RESTARTED = "ROLLCAGE_PYTEST_RESTARTED"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("rollcage").addoption(
        "--rollcage",
        action="store_true",
        help="run under Rollcage, and fail a test that has an error finding",
    )


# Before pytest captures the standard streams, and before a conftest.py can start CUDA.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    if early_config.known_args_namespace.rollcage:
        restarted = os.environ.pop(RESTARTED, None)
        if not rollcage.is_active():
            if restarted:
                raise pytest.UsageError("--rollcage: the guard did not start; see `rollcage doctor`")
            restart()
    yield


def pytest_configure(config: pytest.Config) -> None:
    if not config.getoption("rollcage"):
        return
    if not rollcage.is_active():
        raise pytest.UsageError("--rollcage: this process is not guarded; start it with `rollcage`")
    from rollcage._pytest_reports import Attribution, Summary

    attribution = Attribution()
    config.pluginmanager.register(attribution, "rollcage-attribution")
    config.pluginmanager.register(Summary(attribution), "rollcage-summary")


def restart() -> None:
    main = sys.modules["__main__"]
    by_module = getattr(main.__spec__, "name", "") == "pytest.__main__"
    if not by_module and Path(getattr(main, "__file__", "")).name not in ("pytest", "py.test"):
        # Starting again would repeat whatever that program did before it called pytest.
        raise pytest.UsageError(
            "--rollcage: pytest was called by another program; start that with `rollcage`"
        )
    arguments = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[1:-1]
    command = find_command()
    sys.stdout.flush()
    sys.stderr.flush()
    os.execve(command, [command, "run", "--", sys.executable, *arguments], {**os.environ, RESTARTED: "1"})


def find_command() -> str:
    """The one that was installed with this package, whose environment need not be activated."""
    packages = Path(__file__).resolve().parent.parent
    # pip --target, then PREFIX/lib/pythonX.Y/site-packages.
    for folder in (packages / "bin", packages / "../../../bin", Path(sys.executable).parent, None):
        command = shutil.which("rollcage", path=folder)
        if command:
            return command
    raise pytest.UsageError("--rollcage: there is no `rollcage` command beside the package or on PATH")
