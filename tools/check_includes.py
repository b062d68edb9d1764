#!/usr/bin/env python3
"""Fail if a folder of src/ includes a header of one that src/CMakeLists.txt does not let it use."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Folders that are no library of their own, each with the one whose rights it has.
PART_OF = {
    "findings/catalogue": "findings",
    "intercept": "intercept/nccl",
    "intercept/loader": "support",
}
# Headers that any folder under the given one may include.
SHARED = {"intercept/loader/exports.hpp": "intercept", "formats/compiler_program.hpp": "intercept/loader"}


def read_plan(cmake: str) -> dict[str, set[str]]:
    """For each library's folder, the folders that it names."""
    lines = re.findall(r"^rollcage_library\(([\w/]+)([^)]*)\)", cmake, re.MULTILINE)
    folders = {"rollcage_" + folder.replace("/", "_"): folder for folder, _ in lines}
    return {folder: {folders[name] for name in names.split() if name in folders} for folder, names in lines}


def usable(folder: str, plan: dict[str, set[str]]) -> set[str]:
    return {folder}.union(*(usable(other, plan) for other in plan[folder]))


def violations(source: Path) -> Iterator[str]:
    plan = read_plan((source / "CMakeLists.txt").read_text())
    for path in sorted(source.rglob("*.[ch]pp")):
        folder = path.parent.relative_to(source).as_posix()
        if PART_OF.get(folder, folder) not in plan:
            yield f"{path}: {folder} has no rollcage_library in src/CMakeLists.txt"
            continue
        allowed = usable(PART_OF.get(folder, folder), plan) | {folder}
        allowed |= {"findings/catalogue"} if "findings" in allowed else set()
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*["<](.*/.*)[">]', line)
            header = include[1] if include else ""
            target = next(
                (base / header for base in (source, path.parent) if (base / header).is_file()), None
            )
            if not target or (header in SHARED and folder.startswith(SHARED[header])):
                continue
            used = target.resolve().parent.relative_to(source.resolve()).as_posix()
            if used not in allowed:
                yield f"{path}:{number}: {folder} may not use {used}"


def main() -> None:
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)


if __name__ == "__main__":
    main()
