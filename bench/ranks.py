#!/usr/bin/env python3
"""What jobs of many ranks cost: a verdict, `rollcage status`, and each collective. It needs no GPU.

A verdict is timed from the reading of the supervisors' answers in a local folder, and must name the odd rank.
`status` is asked of 16 Python ranks on the tests' stand-ins, one of which is missing. A collective is timed in
one guarded process, turn by turn with the same function under a name that is not hooked.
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
import ctypes, statistics, time
cuda, nccl = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL({NCCL!r})
context, stream, comm = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(ctypes.byref(stream), 0)
class Id(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char * 128)]
nccl.ncclCommInitRank(ctypes.byref(comm), 1, Id(b"alone"), 0)
def timed(call, stream, depth=20):
    if depth:
        return timed(call, stream, depth - 1)
    cuda.cuCtxSynchronize()
    start = time.perf_counter()
    for _ in range(200):
        call(None, None, 8, 7, 0, comm, stream)
    return (time.perf_counter() - start) / 200
for one in stream, None:
    print(1e9 * statistics.median(timed(nccl.ncclAllReduce, one) - timed(nccl.pncclAllReduce, one) for _ in range(500)))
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
    with tempfile.TemporaryDirectory() as folder:
        native = float(subprocess.check_output([ROLLCAGE, NATIVE, "collective"], cwd=folder))
        from_python = subprocess.check_output([ROLLCAGE, sys.executable, "-c", FROM_PYTHON], cwd=folder)
    launching, idle = map(float, from_python.split())
    print(f"collective from C++: {native:.0f} ns more")
    print(f"collective from 22 Python frames: {launching:.0f} ns more, or {idle:.0f} if it launches nothing")


if __name__ == "__main__":
    os.environ["LD_LIBRARY_PATH"] = str(BUILD / "tests/double")
    time_verdicts()
    time_status(each=False)
    time_status(each=True)
    time_collectives()
