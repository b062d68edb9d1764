#!/usr/bin/env python3
"""How long the call that meets a kernel's fault takes in PyTorch, bare and under Rollcage. Needs a GPU."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# The fault is long past when the wait is made, so only the wait's own time is measured.
PROGRAM = """
import os, time, torch
values = torch.zeros(64, device="cuda")
index = torch.tensor([1 << 20], device="cuda")
torch.cuda._sleep(500_000_000)
for _ in range(400):
    values.add_(1)
values[index]
time.sleep(1.5)
start = time.perf_counter()
try:
    torch.cuda.synchronize()
except RuntimeError:
    print(time.perf_counter() - start, flush=True)
os._exit(0)
"""


def milliseconds(front: list[str]) -> float:
    done = subprocess.run([*front, sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    return 1000 * float(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rollcage", default=Path(__file__).resolve().parents[1] / "build/stage/bin/rollcage"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        for name, front in ("bare", []), ("guarded", [str(options.rollcage), f"--out={out}"]):
            times = [milliseconds(front) for _ in range(options.rounds)]
            print(f"{name:8} median {statistics.median(times):.1f} ms, most {max(times):.1f} ms")


if __name__ == "__main__":
    main()
