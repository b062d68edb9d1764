"""The pytest plugin of compare.py: writes down how each test ended, and supplies what numba-cuda's tests lack."""

from __future__ import annotations

import json
from collections.abc import Generator
from pathlib import Path

import pytest

outcomes: dict[str, str] = {}


@pytest.fixture
def initialize_from_pytest_config(request: pytest.FixtureRequest) -> None:
    """numba-cuda's tests ask for this, and its wheel leaves it out."""
    if request.cls:
        request.cls._dump_failed_filechecks = False


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path)
    parser.addoption("--alone", type=Path, help="a JSON list of the only tests to run, one at a time")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    if config.getoption("alone"):
        config.option.numprocesses = 0
    return (yield)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if path := config.getoption("alone"):
        wanted = json.loads(path.read_text())
        items[:] = [item for item in items if item.nodeid in wanted]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        outcomes[report.nodeid] = "uncollected"


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.failed:
        # Failing for another reason is another outcome.
        message = getattr(getattr(report.longrepr, "reprcrash", None), "message", "its process died")
        outcomes[report.nodeid] = f"failed with {message.partition(':')[0].splitlines()[0]}"
    elif report.when == "call" or report.skipped:
        outcomes.setdefault(report.nodeid, report.outcome)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput"):
        session.config.getoption("outcomes").write_text(json.dumps(outcomes, indent=0, sort_keys=True))
