#!/usr/bin/env python3
"""What the guard adds to PyTorch's loops, to within a fraction of 1%. Needs a GPU.

Processes differ among themselves by more than Rollcage costs. So one guarded process runs short bursts with the
driver's hooks switched off and on in turn, and each figure is the median of a burst's ratio to the two unhooked
ones beside it. Whatever the hooks push out of the processor's caches is in it. The control is another unhooked
burst, and should be 1. The ratio of the totals is noisier, but includes costs that come only now and then.
"""

from __future__ import annotations

import argparse
import ctypes
import math
import os
import random
import statistics
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import Callable

from torch_loops import keep_to_two_cores, loops

BUILD = Path(__file__).resolve().parents[1] / "build"


class Hooks:
    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(BUILD / "release/bench/libhook_switch.so"))
        self.library.hook_name.restype = ctypes.c_char_p
        self.count = self.library.find_hooks() or sys.exit("loop_costs: the driver is not guarded")

    def name(self, hook: int) -> str:
        return str(self.library.hook_name(hook).decode())

    def calls_of(self, step: Callable[[], object]) -> dict[int, int]:
        """Those that come to Rollcage. All hooks are on afterwards."""
        for hook in range(self.count):
            self.library.start_counting(hook)
        step()
        calls = {hook: self.library.stop_counting(hook) for hook in range(self.count)}
        return {
            hook: calls[hook] for hook in sorted(calls, key=calls.__getitem__, reverse=True) if calls[hook]
        }

    def switch(self, among: Collection[int], on: Collection[int]) -> None:
        for hook in among:
            self.library.switch_hook(hook, hook in on)


def median_and_margin(values: list[float]) -> tuple[float, float]:
    """The margin is half the width of the median's 95% interval, by order statistics."""
    ordered, reach = sorted(values), min(math.ceil(0.98 * math.sqrt(len(values))), (len(values) - 1) // 2)
    middle = len(ordered) // 2
    return statistics.median(ordered), (ordered[middle + reach] - ordered[middle - reach]) / 2


def compare(
    hooks: Hooks, name: str, step: Callable[[], object], steps: int, options: argparse.Namespace
) -> None:
    calls = hooks.calls_of(step)
    settings: dict[str, Collection[int]] = {"guarded": calls, "control": ()}
    if options.each_function:
        settings |= {hooks.name(hook): [hook] for hook in calls}

    def burst(on: Collection[int]) -> float:
        hooks.switch(calls, on)
        if steps > 1:  # in so short a step it would show that the caches still hold the last setting
            step()
        start = time.perf_counter()
        for _ in range(steps):
            step()
        return (time.perf_counter() - start) / steps

    pairs: dict[str, list[tuple[float, float]]] = {setting: [] for setting in settings}
    unhooked = [burst(())]
    end = time.monotonic() + options.seconds
    while time.monotonic() < end:
        turns = [*settings, "guarded", "guarded"]
        for setting in random.sample(turns, len(turns)):
            took = burst(settings[setting])
            unhooked.append(burst(()))
            pairs[setting].append((took, statistics.mean(unhooked[-2:])))
    unswitched = sum(hooks.calls_of(step).values())

    seconds = statistics.median(unhooked)
    print(f"{name}: {1e3 * seconds:.2f} ms and {sum(calls.values())} calls a step, {len(unhooked)} bursts")
    print(f"  {unswitched} calls of an unhooked step pass a stub")
    for setting, own in pairs.items():
        ratio, margin = median_and_margin([took / beside for took, beside in own])
        total = sum(took for took, _ in own) / sum(beside for _, beside in own)
        count = sum(calls[hook] for hook in settings[setting])
        each = f"{count:6} calls, {1e9 * seconds * (ratio - 1) / count:6.0f} ns each" if count else ""
        print(f"  {setting:44} {ratio:.4f} +- {margin:.4f}, in total {total:.4f} {each}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollcage", default=str(BUILD / "stage/bin/rollcage"))
    parser.add_argument("--loop", action="append", choices=["decode", "train-small", "train-large"])
    parser.add_argument("--seconds", type=float, default=20, help="for each loop")
    parser.add_argument("--each-function", action="store_true", help="also with each hook on by itself")
    parser.add_argument("--guarded", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.guarded:
        os.execv(options.rollcage, [options.rollcage, sys.executable, *sys.argv, "--guarded"])

    chosen = {name: loop for name, loop in loops().items() if name in (options.loop or [name])}
    for step, count in chosen.values():
        for _ in range(3 * count):
            step()
    keep_to_two_cores()
    hooks = Hooks()
    for name, (step, count) in chosen.items():
        compare(hooks, name, step, max(1, count // 10), options)


if __name__ == "__main__":
    main()
