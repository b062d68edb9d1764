#!/usr/bin/env python3
"""What jobs of many ranks cost: a verdict, `rollcage status`, and each collective. It needs no GPU.

A verdict is timed from the reading of the supervisors' answers in a local folder, and must name the odd rank.
`status` is asked of 16 Python ranks on the tests' stand-ins, one of which is missing.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD = SOURCE / "build/release"
ROLLCAGE = str(SOURCE / "build/stage/bin/rollcage")
NATIVE = str(BUILD / "bench/rank_costs")
NCCL = str(BUILD / "tests/nccl/libnccl.so.2")

FROM_PYTHON = f"""
import ctypes, time
nccl, comm = ctypes.CDLL({NCCL!r}), ctypes.c_void_p()
nccl.ncclCommInitRank(ctypes.byref(comm), 1, type("Id", (ctypes.Structure,), dict(_fields_=[("", ctypes.c_char * 128)]))(b"alone"), 0)
def nested(depth, call=nccl.ncclAllReduce):
    if depth:
        return nested(depth - 1)
    start = time.perf_counter()
    for _ in range(5000):
        call(None, None, 8, 7, 0, comm, None)
    return (time.perf_counter() - start) / 5000
print(1e9 * min(nested(20) for _ in range(60)))
"""


def time_verdicts() -> None:
    for kind in "missing", "mismatch":
        for ranks in 1024, 2048, 4096:
            with tempfile.TemporaryDirectory() as folder:
                seconds, memory = map(
                    float, subprocess.check_output([NATIVE, kind, str(ranks), folder]).split()
                )
            print(f"verdict, {kind}, {ranks} ranks: {seconds:.2f} s, {memory:.0f} MiB")


def time_status(each: bool) -> None:
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "16"]
    program = [sys.executable, str(SOURCE / "tests/ranks/jobs.py"), NCCL, "is_slow"]
    command = [*mpirun, ROLLCAGE, *program] if each else [ROLLCAGE, *mpirun, *program]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as job,
    ):
        time.sleep(5)
        times = []
        for _ in range(11):
            start = time.perf_counter()
            shown = subprocess.check_output([ROLLCAGE, "status", str(job.pid)], text=True)
            times.append(1e3 * (time.perf_counter() - start))
            assert "rank 14 has not come" in shown, shown
        Path(folder, "go").touch()
    print(
        f"status, {16 if each else 1} supervisors: {statistics.median(times):.0f} ms (slowest {max(times):.0f})"
    )


def time_collectives() -> None:
    for name, command in (
        ("C++", [NATIVE, "collective"]),
        ("Python, 22 frames deep", [sys.executable, "-c", FROM_PYTHON]),
    ):
        with tempfile.TemporaryDirectory() as folder:
            times = [
                float(subprocess.check_output([*front, *command], cwd=folder))
                for front in [[], [ROLLCAGE]] * 3
            ]
        print(f"collective from {name}: {min(times[1::2]) - min(times[::2]):.0f} ns more")


if __name__ == "__main__":
    os.environ["LD_LIBRARY_PATH"] = str(BUILD / "tests/double")
    time_verdicts()
    time_status(each=False)
    time_status(each=True)
    time_collectives()
