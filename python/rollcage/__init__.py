"""What Rollcage has found in this process.

Importing this guards nothing: start the program as `rollcage python ...`, or use `pytest --rollcage`.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

__all__ = ["Finding", "findings", "is_active"]


@dataclass(frozen=True)
class Finding:
    """One rule at one place in the program. `str()` gives the block that was printed on stderr."""

    rule: str
    severity: Literal["error", "warning", "repair"]
    message: str
    file: str | None
    line: int | None
    #: How often it has happened so far.
    count: int
    #: Its folder, unless that could not be stored.
    incident: Path | None
    text: str

    def __str__(self) -> str:
        return self.text


def is_active() -> bool:
    """Whether this process runs under Rollcage, even if it has not called CUDA yet."""
    with open("/proc/self/maps", "rb") as maps:
        return any(b"/librollcage-audit.so" in line for line in maps)


def findings() -> list[Finding]:
    """The findings of this process so far, oldest first; none if it is not guarded.

    Under --guard-memory it first waits for the GPU, five seconds at most, and checks every array.
    """
    import ctypes

    try:
        # By its soname, and only if a CUDA call has brought it in.
        guard = ctypes.CDLL("librollcage-guard.so", os.RTLD_NOLOAD)
    except OSError:
        return []
    guard.rollcage_findings.restype = ctypes.c_char_p
    return [
        Finding(
            rule=entry["rule"],
            severity=entry["severity"],
            message=entry["message"],
            file=entry["file"] or None,
            line=entry["line"] or None,
            count=entry["count"],
            incident=Path(entry["incident"]) if entry["incident"] else None,
            text=entry["text"].rstrip(),
        )
        for entry in json.loads(guard.rollcage_findings())
    ]
