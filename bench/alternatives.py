#!/usr/bin/env python3
"""Rollcage beside compute-sanitizer, CUDA_LAUNCH_BLOCKING=1 and GPU core dumps: the README's table.

Failures: each tool runs programs from examples/, and its output is searched for the line that made the guilty
call, the kernel's name and the guilty line of that kernel. A core dump is opened in cuda-gdb first.

Costs: each tool runs two loops of torch_loops.py in processes of its own, which take turns on the GPU. A process's
time is its fastest round's, and a tool's is the median of its processes', as a ratio to the bare ones'.

Needs a GPU that nothing else is using, PyTorch, Triton, CuPy, compute-sanitizer and cuda-gdb.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch_loops import keep_to_two_cores, loops

TOP = Path(__file__).resolve().parents[1]
BARE, DUMPS = "bare", "core dumps"
SKIPPED = ["nonrelocated_elf_images", "global_memory", "shared_memory", "local_memory", "constbank_memory"]
STUCK_SECONDS = 2
LOOPS = [
    "train-small",
    "decode",
]  # a dozen processes of train-large would not leave the GPU room for the rest


@dataclass
class Tool:
    front: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    processes: int = 1  # that run the loops; several where the cost is less than processes differ by
    slow: bool = False  # gets two rounds of one step


TOOLS = {
    BARE: Tool(processes=3),
    "rollcage": Tool(["rollcage"], processes=3),
    "rollcage --guard-memory": Tool(["rollcage", "--guard-memory"]),
    "compute-sanitizer": Tool(["compute-sanitizer"], slow=True),
    "compute-sanitizer, pool off": Tool(
        ["compute-sanitizer", "--padding=512"], {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}, slow=True
    ),
    "compute-sanitizer racecheck": Tool(["compute-sanitizer", "--tool=racecheck"], processes=0),
    "CUDA_LAUNCH_BLOCKING=1": Tool(variables={"CUDA_LAUNCH_BLOCKING": "1"}),
    DUMPS: Tool(
        variables={
            "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
            "CUDA_ENABLE_USER_TRIGGERED_COREDUMP": "1",
            "CUDA_COREDUMP_GENERATION_FLAGS": ",".join(f"skip_{part}" for part in SKIPPED),
            "CUDA_COREDUMP_FILE": "gpu.core",
            "CUDA_COREDUMP_PIPE": "dump.pipe",
        },
        processes=3,
    ),
}
ON_EVERY_FAILURE = ["rollcage", "compute-sanitizer", "CUDA_LAUNCH_BLOCKING=1", DUMPS]


@dataclass
class Failure:
    program: str
    call: str  # text on the line that makes the guilty call
    kernel: str = ""
    device_line: str = ""  # text on the kernel's guilty line, if the program holds it
    more_tools: tuple[str, ...] = ()
    dumps: bool = False  # whether a core dump is to be expected
    hangs: bool = False


FAILURES = {
    "device-side assert": Failure("bad_token.py", "words(tokens", "vectorized_gather_kernel", dumps=True),
    "illegal memory access": Failure("big_table.py", "(right, table", "look_up", "row = tl.load", dumps=True),
    "hang": Failure("stuck_kernel.py", "cp.int32(1)", "consume", "while (!ready", dumps=True, hangs=True),
    "overrun in the pool": Failure(
        "missing_mask.py",
        "clear[",
        "clear",
        "tl.store",
        ("rollcage --guard-memory", "compute-sanitizer, pool off"),
    ),
    "segfault in the driver": Failure("freed_buffer.py", "copy_to_host"),
    "race": Failure("race.py", "mirror((", "mirror", "= tile[", ("compute-sanitizer racecheck",)),
}
# Many dumps at once are suspected of making driver 580 lose its GPU.
one_dump_at_a_time = threading.Lock()


def start(tool: Tool, folder: Path, *arguments: str, **options: Any) -> Any:
    command = [*tool.front, sys.executable, *arguments]
    return subprocess.Popen(command, cwd=folder, env={**os.environ, **tool.variables}, text=True, **options)


def run_failure(failure: Failure, name: str, folder: Path) -> str:
    """All that the tool and the program print."""
    folder.mkdir(parents=True)
    shutil.copy(TOP / "examples" / failure.program, folder)
    tool, log = TOOLS[name], folder / "output.txt"
    if failure.hangs and name == "rollcage":
        tool = Tool([*tool.front, f"--hang-after={STUCK_SECONDS}"])
    turn = one_dump_at_a_time if name == DUMPS and failure.dumps else contextlib.nullcontext()
    with log.open("a") as output:
        with turn:
            process = start(tool, folder, failure.program, stdout=output, stderr=output)
            if failure.hangs and name == DUMPS:
                while "Waiting" not in log.read_text() and process.poll() is None:
                    time.sleep(0.1)
                time.sleep(STUCK_SECONDS)
                with (folder / "dump.pipe").open("r+b", buffering=0) as pipe:
                    pipe.write(b"1")
                    process.wait()
            process.wait()
        if name == DUMPS and (folder / "gpu.core").exists():
            steps = ["target cudacore gpu.core", "info cuda kernels", "info cuda threads"]
            debugger = ["cuda-gdb", "-batch", *(f"-ex={step}" for step in steps)]
            subprocess.run(debugger, cwd=folder, stdout=output, stderr=output)
    return log.read_text(errors="replace")


def facts_named(failure: Failure, output: str) -> list[str]:
    lines = (TOP / "examples" / failure.program).read_text().splitlines()

    def names_line(text: str) -> bool:
        (number,) = [number for number, line in enumerate(lines, 1) if text in line]
        return bool(re.search(rf'{re.escape(failure.program)}(:|", line | +){number}\b', output))

    # A traceback quotes the program's source, and with it the kernel's name.
    unquoted = "\n".join(line for line in output.splitlines() if line.strip() not in map(str.strip, lines))
    found = {
        "the call's line": names_line(failure.call),
        "the kernel": bool(failure.kernel) and re.search(rf"\b{failure.kernel}\b", unquoted) is not None,
        "the device line": bool(failure.device_line) and names_line(failure.device_line),
    }
    return [fact for fact, is_named in found.items() if is_named]


def compare_failures(work: Path) -> None:
    runs = [
        (title, tool) for title, each in FAILURES.items() for tool in (*ON_EVERY_FAILURE, *each.more_tools)
    ]

    def judge(title: str, tool: str) -> str:
        folder = work / re.sub(r"\W+", "-", f"{title} {tool}")
        facts = facts_named(FAILURES[title], run_failure(FAILURES[title], tool, folder))
        return f"{title:24} {tool:28} names {', '.join(facts) or 'none of the three'}"

    with ThreadPoolExecutor(len(runs)) as pool:
        for row in pool.map(judge, *zip(*runs)):
            print(row, flush=True)


def serve(answers: int, slow: bool) -> None:
    """Runs one round for each line of stdin, and answers with the seconds that a step of each loop took."""
    steps = {name: loop for name, loop in loops().items() if name in LOOPS}
    for step, _ in steps.values():
        step()
    keep_to_two_cores()
    os.write(answers, b"{}\n")
    for _ in sys.stdin:
        seconds = {}
        for name, (step, usual) in steps.items():
            count, began = 1 if slow else usual, time.perf_counter()
            for _ in range(count):
                step()
            seconds[name] = (time.perf_counter() - began) / count
        os.write(answers, f"{json.dumps(seconds)}\n".encode())


class LoopProcess:
    def __init__(self, name: str, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.name, self.slow = name, TOOLS[name].slow
        self.fastest: dict[str, float] = {}
        ours, theirs = os.pipe()  # compute-sanitizer writes to stdout
        arguments = [str(Path(__file__).resolve()), f"--serve={theirs}", *["--slow"] * self.slow]
        self.process = start(
            TOOLS[name], folder, *arguments, stdin=subprocess.PIPE, stdout=sys.stderr, pass_fds=[theirs]
        )
        os.close(theirs)
        self.answers = os.fdopen(ours)

    def read_answer(self) -> None:
        line = self.answers.readline() or sys.exit(f"alternatives: the loops failed under {self.name}")
        for loop, seconds in json.loads(line).items():
            self.fastest[loop] = min(seconds, self.fastest.get(loop, seconds))

    def run_round(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.read_answer()


def compare_costs(processes: list[LoopProcess], rounds: int) -> None:
    for each in processes:
        each.read_answer()
    for number in range(rounds):
        for each in processes:
            if number < 2 or not each.slow:
                each.run_round()

    def times(tool: str, loop: str) -> list[float]:
        return [each.fastest[loop] for each in processes if each.name == tool]

    for loop in processes[0].fastest:
        bare = times(BARE, loop)
        middle = statistics.median(bare)
        print(
            f"{loop}: {1e3 * middle:.2f} ms a step; bare processes differ by {max(bare) / min(bare) - 1:.1%}"
        )
        for name, tool in TOOLS.items():
            if name != BARE and tool.processes:
                print(f"  {name:28} {statistics.median(times(name, loop)) / middle:.2f}", flush=True)
    for each in processes:
        each.process.stdin.close()
    for each in processes:
        each.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["failures", "costs"])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for each tool's output")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--slow", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, options.slow)

    os.environ["PATH"] = f"{TOP / 'build/stage/bin'}:{os.environ['PATH']}:/usr/local/cuda/bin"
    for program in "rollcage", "compute-sanitizer", "cuda-gdb":
        if not shutil.which(program):
            sys.exit(f"alternatives: there is no {program} on PATH")
    for package in "torch", "triton", "cupy":
        if not find_spec(package):
            sys.exit(f"alternatives: {package} is not installed")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the programs that crash leave no CPU core
    with tempfile.TemporaryDirectory() as temporary:
        work = options.keep or Path(temporary)
        # They start up while the failures run, and are timed only after those have ended.
        processes = [
            LoopProcess(name, work / re.sub(r"\W+", "-", f"loops {name} {number}"))
            for name, tool in TOOLS.items()
            for number in range(0 if options.only == "failures" else tool.processes)
        ]
        if options.only != "costs":
            compare_failures(work)
        if processes:
            compare_costs(processes, options.rounds)


if __name__ == "__main__":
    main()
