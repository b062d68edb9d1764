#!/usr/bin/env python3
"""Compare the cost of driver calls bare, under Rollcage and under compute-sanitizer. Needs a GPU."""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
PROGRAM = str(BUILD / "release/bench/call_costs")
ROLLCAGE = str(BUILD / "stage/bin/rollcage")
LOADS = {"1 thread": ("1", "0"), "100,000 live allocations": ("1", "100000"), "8 threads": ("8", "0")}


def costs(*command: str) -> dict[str, list[float]]:
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    rows = [line.split() for line in lines if not line.startswith("=")]
    return {row[0]: [float(number) for number in row[1:]] for row in rows}


def compare_calls(options: list[str], rounds: str, loads: list[str], with_sanitizer: bool) -> None:
    print(f"{'ns a call':<26}{'bare':>11}{'past hooks':>11}{'more':>9}{'ratio':>7}{'sanitizer':>11}")
    for title in loads:
        bare = costs(PROGRAM, *LOADS[title], rounds)
        guarded = costs(ROLLCAGE, *options, PROGRAM, *LOADS[title], rounds, "both")
        sanitized = costs("compute-sanitizer", PROGRAM, *LOADS[title], "3") if with_sanitizer else {}
        with_sanitizer = False  # it takes minutes over the other loads
        print(title)
        for name, (direct, more) in guarded.items():
            other = f"{sanitized[name][0] / bare[name][0]:10.2f}x" if name in sanitized else ""
            print(
                f"  {name:<24}{bare[name][0]:11.0f}{direct:11.0f}{more:9.0f}{1 + more / direct:7.3f}{other}"
            )


def seconds_and_memory(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """The time to run it, and the peak resident MiB of the largest process in it."""
    start = time.perf_counter()
    usage = os.wait4(os.posix_spawnp(command[0], command, environment), 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare_start() -> None:
    # Starting a GPU varies by more than we cost, so the time is taken with the devices hidden: the driver and the
    # guard are loaded, and cuInit then fails.
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    quiet = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
    start = [PROGRAM, "0", "0", "0"]
    pairs = [
        [seconds_and_memory(quiet + front + start, hidden)[0] for front in ([], [ROLLCAGE])]
        for _ in range(15)
    ]
    print(f"start: {1000 * statistics.median(guarded - bare for bare, guarded in pairs):.1f} ms more")
    bare, guarded = (
        statistics.median(costs(*front, PROGRAM, "1", "0", "0")["first-launch"][0] for _ in range(3))
        for front in ([], [ROLLCAGE])
    )
    print(f"first launch: {(guarded - bare) / 1e6:.1f} ms more")
    for title, load in LOADS.items():
        bare, guarded = (
            seconds_and_memory(
                ["sh", "-c", 'exec "$@" >/dev/null', "sh", *front, PROGRAM, *load, "3"], dict(os.environ)
            )[1]
            for front in ([], [ROLLCAGE])
        )
        ask_parent = '"$@" >/dev/null; grep VmHWM /proc/$PPID/status'
        peak = subprocess.check_output([ROLLCAGE, "sh", "-c", ask_parent, "sh", PROGRAM, *load, "3"]).split()[
            1
        ]
        print(
            f"memory, {title}: {guarded - bare:.1f} MiB more, and {int(peak) / 1024:.1f} MiB in the supervisor"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to rollcage.")
    parser.add_argument("--rounds", default="201")
    parser.add_argument(
        "--quick", action="store_true", help="one thread only, and no sanitizer, start or memory"
    )
    arguments, options = parser.parse_known_args()
    loads = list(LOADS)[: 1 if arguments.quick else None]
    compare_calls(
        options, arguments.rounds, loads, not arguments.quick and bool(shutil.which("compute-sanitizer"))
    )
    if not arguments.quick:
        compare_start()


if __name__ == "__main__":
    main()
