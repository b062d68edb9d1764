"""Puts findings on the reports of the tests that caused them, and sums them up."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, TypedDict

import pytest

import rollcage


class Record(TypedDict):
    """Plain data, so that xdist can send it with a report."""

    severity: str
    text: str
    incident: str


class Attribution:
    """Lives in each process that runs tests."""

    def __init__(self) -> None:
        self.counts: list[int] = []
        self.out = Path(os.environ.get("ROLLCAGE_OUT", "rollcage-reports")).absolute()
        self.started = time.time()
        self.earlier = self.folders()
        self.read = set(self.earlier)

    def folders(self) -> set[Path]:
        try:
            return {folder for folder in self.out.iterdir() if not folder.name.startswith(".")}
        except OSError:
            return set()

    def own_news(self) -> list[Record]:
        """Repeats are news too: the second test to meet a fault fails like the first."""
        found = rollcage.findings()
        before = self.counts + [0] * (len(found) - len(self.counts))
        self.counts = [finding.count for finding in found]
        return [
            Record(severity=finding.severity, text=finding.text, incident=str(finding.incident or ""))
            for finding, count in zip(found, before)
            if finding.count > count
        ]

    def stored(self, folders: set[Path]) -> list[tuple[dict[str, Any], Record]]:
        """The process and the finding of each incident that was made during this run."""
        incidents = []
        for folder in sorted(folders):
            try:
                finding = json.loads((folder / "finding.json").read_bytes())
                process, severity = finding["process"], finding["severity"]
                text = f"rollcage: {severity}[{finding['rule']}]: {finding['message']}\n  incident   {folder}"
                if finding["time"] >= self.started:
                    incidents.append((process, Record(severity=severity, text=text, incident=str(folder))))
            except (OSError, ValueError, KeyError, TypeError):
                continue  # not an incident
        return incidents

    def childrens_news(self, test: str) -> list[Record]:
        """A process that a test starts inherits the test's name."""
        fresh = self.folders() - self.read
        self.read |= fresh
        return [
            record
            for process, record in self.stored(fresh)
            if process.get("pid") != os.getpid() and process.get("test", "").rpartition(" (")[0] == test
        ]

    # Outermost, to have the last word on xfail.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        attach(report, self.own_news() + self.childrens_news(item.nodeid))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, None, None]:
        self.own_news()  # those of imports and hooks are no test's; the summary finds their incidents
        yield


def attach(report: pytest.TestReport, records: list[Record]) -> None:
    if not records:
        return
    report.rollcage = records  # type: ignore[attr-defined]
    errors = [record["text"] for record in records if record["severity"] == "error"]
    expected_to_fail = report.skipped and hasattr(report, "wasxfail")
    if errors and not report.failed and not expected_to_fail:
        report.outcome = "failed"
        report.longrepr = "\n".join(errors)
        vars(report).pop("wasxfail", None)
    shown = report.longreprtext
    rest = [record["text"] for record in records if record["text"].splitlines()[0] not in shown]
    if rest:
        report.sections.append(("Rollcage", "\n".join(rest)))


class Summary:
    """Sees every report, which under xdist it does in the controller."""

    def __init__(self, attribution: Attribution) -> None:
        self.attribution = attribution
        self.lines: list[tuple[str, Record]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.lines += [(report.nodeid, record) for record in getattr(report, "rollcage", [])]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        claimed = {Path(record["incident"]) for _, record in self.lines}
        unclaimed = self.attribution.folders() - self.attribution.earlier - claimed
        lines = self.lines + [("(no test)", record) for _, record in self.attribution.stored(unclaimed)]
        counts = []
        for severity in ("error", "warning", "repair"):
            count = sum(record["severity"] == severity for _, record in lines)
            if count:
                counts.append(f"{count} {severity}{'s' * (count > 1)}")
        terminalreporter.section(f"rollcage: {', '.join(counts) or 'no findings'}")
        for test, record in lines:
            headline = record["text"].splitlines()[0].removeprefix("rollcage: ")
            terminalreporter.line(f"{test}: {headline}", red=record["severity"] == "error")
        if any(record["incident"] for _, record in lines):
            terminalreporter.line(f"The incidents are in {self.attribution.out}")
