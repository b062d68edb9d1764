#!/usr/bin/env python3
"""Run a pytest suite bare, then under Rollcage with an empty and with a full cache, and show what differs.

SUITE is `numba-cuda` (that package's own tests, which need filecheck, cffi and ml_dtypes), `workloads`, or a path.
A test whose outcome differs is run again with no others beside it, since load trips time limits. The status is 1 if
it differs then too. Findings are listed to be read: a test may be making its mistake on purpose.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUITES = {
    "numba-cuda": [
        *("-o", "consider_namespace_packages=true", "-k", "not managed"),
        *("--pyargs", "numba.cuda.tests.cudadrv", "numba.cuda.tests.cudapy"),
    ],
    "workloads": [str(HERE / "workloads.py")],
}


def run_suite(name: str, front: list[str], arguments: list[str], out: Path) -> dict[str, str]:
    """Each test's outcome."""
    record = out / f"{name}.json"
    path = os.pathsep.join(
        filter(None, [str(HERE), str(HERE.parent / "numba_shim"), os.environ.get("PYTHONPATH")])
    )
    pytest = [
        "-m",
        "pytest",
        "-c",
        os.devnull,
        f"--rootdir={out}",
        "--import-mode=importlib",
        "-p",
        "outcomes",
    ]
    start = time.monotonic()
    with (out / f"{name}.log").open("w") as log:
        subprocess.run(
            [
                *front,
                sys.executable,
                *pytest,
                f"--outcomes={record}",
                "--continue-on-collection-errors",
                *arguments,
            ],
            env={**os.environ, "PYTHONPATH": path},
            cwd=out,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    outcomes: dict[str, str] = json.loads(record.read_text()) if record.exists() else {}
    if not outcomes:
        print(f"compare: the {name} run finished no test; see {log.name}", file=sys.stderr)
        sys.exit(2)
    counts = Counter(outcome.split()[0] for outcome in outcomes.values())
    shown = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    print(f"{name}: {shown} in {time.monotonic() - start:.0f} s", flush=True)
    return outcomes


def show_differences(bare: dict[str, str], guarded: dict[str, str], when: str) -> list[str]:
    differing = sorted(test for test in bare.keys() | guarded.keys() if bare.get(test) != guarded.get(test))
    print(f"  {len(differing)} outcomes differ{when}")
    for test in differing:
        print(f"    {test}: {bare.get(test, 'not run')}, then {guarded.get(test, 'not run')}")
    return differing


def show_findings(folder: Path) -> None:
    findings = [json.loads(path.read_text()) for path in folder.glob("*/finding.json")]
    print(f"  {len(findings)} findings")
    for finding in sorted(findings, key=lambda finding: (finding["rule"], finding["time"])):
        test = finding["process"].get("test", "no test")
        print(f"    {finding['severity']}[{finding['rule']}] in {test}: {finding['message']}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to pytest.")
    parser.add_argument("suite")
    parser.add_argument("out", type=Path, help="a new folder for the logs, incidents and cache")
    parser.add_argument("--rollcage-command", default=HERE.parents[1] / "build/stage/bin/rollcage")
    parser.add_argument("--strict", action="store_true", help="run once more, under rollcage --strict")
    parser.add_argument(
        "--guard-memory", action="store_true", help="run once only, under rollcage --guard-memory"
    )
    options, more = parser.parse_known_args()
    out = options.out.resolve()
    if out.exists():
        parser.error(f"{out} exists")
    out.mkdir(parents=True)
    arguments = [*SUITES.get(options.suite, [os.path.abspath(options.suite)]), *more]

    bare = run_suite("bare", [], arguments, out)
    same = True
    for name in (["guard-memory"] if options.guard_memory else ["cold", "warm"]) + [
        "strict"
    ] * options.strict:
        front = [str(options.rollcage_command), f"--out={out / name}", f"--cache-dir={out / 'cache'}"]
        front += [f"--{name}"] * (name in ("strict", "guard-memory"))
        guarded = run_suite(name, front, arguments, out)
        differing = show_differences(bare, guarded, "")
        show_findings(out / name)
        if differing:
            (out / "alone.json").write_text(json.dumps(differing))
            alone = [*arguments, f"--alone={out / 'alone.json'}"]
            first = run_suite(f"bare-alone-{name}", [], alone, out)
            second = run_suite(f"{name}-alone", front, alone, out)
            still = show_differences(first, second, " alone")
            same &= not still and first.keys() == set(differing)
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
