#!/usr/bin/env python3
"""Time and GPU memory of PyTorch's loops under --guard-memory and under compute-sanitizer, as ratios to bare.

One process of each kind is started, and they take turns on the GPU. A time is the fastest round's. Memory is what
nvidia-smi shows for the process once it has run the largest loop alone. compute-sanitizer runs with
PyTorch's cache off, without which it sees no tensor, and with fewer rounds.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from torch_loops import each_loop, keep_to_two_cores

STAGED = Path(__file__).resolve().parents[1] / "build/stage/bin/rollcage"


def used_mebibytes() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def serve() -> None:
    """Answers each line, a number of steps, with the seconds that a step of each loop took."""
    at_first, memory, loops = used_mebibytes(), 0, {}
    for name, (step, _count) in each_loop():
        loops[name] = step
        for _ in range(1 if "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ else 6):
            step()
        memory = memory or used_mebibytes() - at_first
    print(memory, flush=True)
    for line in sys.stdin:
        seconds = {}
        for name, step in loops.items():
            start = time.perf_counter()
            for _ in range(int(line)):
                step()
            seconds[name] = (time.perf_counter() - start) / int(line)
        print(json.dumps(seconds), flush=True)


class Peer:
    def __init__(self, front: list[str], **variables: str) -> None:
        self.process: Any = subprocess.Popen(
            [*front, sys.executable, __file__, "--serve"],
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.memory = int(self.answer())
        self.fastest: dict[str, float] = {}

    def answer(self) -> str:
        return str(self.process.stdout.readline())

    def run(self, steps: int) -> None:
        print(steps, file=self.process.stdin, flush=True)
        for name, seconds in json.loads(self.answer()).items():
            self.fastest[name] = min(seconds, self.fastest.get(name, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollcage", default=str(STAGED))
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--no-sanitizer", action="store_true")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve()

    keep_to_two_cores()
    peers = {"bare": Peer([]), "--guard-memory": Peer([options.rollcage, "--guard-memory"])}
    for _ in range(options.rounds):
        for peer in peers.values():
            peer.run(5)
    if not options.no_sanitizer:
        sanitizer = shutil.which("compute-sanitizer") or sys.exit(
            "guard_memory: there is no compute-sanitizer on PATH"
        )
        front = [sanitizer, "--padding=512", "--log-file=/dev/stderr"]
        peers["compute-sanitizer"] = Peer(front, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
        peers["compute-sanitizer"].run(1)

    bare = peers["bare"]
    for name, peer in peers.items():
        peer.process.communicate()
        times = "  ".join(
            f"{loop} {1e3 * seconds:.2f} ms ({seconds / bare.fastest[loop]:.3f})"
            for loop, seconds in peer.fastest.items()
        )
        # With no cache, little is held between steps.
        memory = (
            "" if "sanitizer" in name else f"  memory {peer.memory} MiB ({peer.memory / bare.memory:.2f})"
        )
        print(f"{name:18} {times}{memory}")


if __name__ == "__main__":
    main()
