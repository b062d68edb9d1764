"""`rollcage reduce`, and C-Vise beside it where that is installed: reduce.py [--cvise-seconds S] [CASE...].

The cases are `haystack`, `numba-ir` and, after `make test-old-toolchains`, `numba-record`. None needs a GPU.
"""

from __future__ import annotations

import argparse
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TOP / "tools"))
from reducer_inputs import numba_module_with_malformed_intrinsic, write_haystack  # noqa: E402

COMPILE_IR = """import sys; sys.path.insert(0, sys.argv[1]); from compiler_client import Nvvm
Nvvm(sys.argv[2], open(sys.argv[3]).read()).compile("-arch=compute_90")"""


def prepare(case: str, folder: Path, cuda: Path, toolchains: Path) -> tuple[Path, list[str]]:
    """The input, and the command that crashes when given its path."""
    if case == "numba-ir":
        # C-Vise takes one file, so the function is made visible and needs no kernel.
        (folder / "in.ll").write_text(numba_module_with_malformed_intrinsic().replace("linkonce_odr ", ""))
        nvvm = next(cuda.glob("**/lib*/libnvvm.so.4"))
        return folder / "in.ll", [sys.executable, "-S", "-c", COMPILE_IR, str(TOP / "tools"), str(nvvm)]
    ptx = folder / "in.ptx"
    if case == "haystack":
        write_haystack(cuda / "bin/nvcc", ptx, 160)
    else:
        numba, cuda = toolchains / "numba-0.59", toolchains / "cuda-12.4"
        program = [numba / "bin/python", TOP / "tests/compile/numba_wide_record.py"]
        ptx.write_bytes(subprocess.check_output(program, env={"CUDA_HOME": str(numba)}))
    return ptx, [str(cuda / "bin/ptxas"), "-arch", "sm_89", "-o", "/dev/null"]


def status_of(command: list[str], file: Path) -> int:
    return subprocess.run([*command, file], capture_output=True).returncode


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    name: str, reducer: list[str], limit: float, result: Path, command: list[str]
) -> tuple[int, float]:
    """Prints a row, and returns the lines left and the seconds taken."""
    start, used = time.monotonic(), processor_seconds()
    process = subprocess.Popen(
        reducer,
        cwd=result.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        ending = f"exit {process.wait(limit)}"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        ending = "stopped"
    seconds, used = time.monotonic() - start, processor_seconds() - used
    lines = len(result.read_bytes().splitlines())
    cpu = "" if ending == "stopped" else f", {used:.1f} s of CPU"
    print(
        f"  {name:<9}{lines:>7,} lines of {result.stat().st_size:,} bytes in {seconds:5.1f} s{cpu} ({ending}); the result ends with {status_of(command, result)}; load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return lines, seconds


def compare(file: Path, command: list[str], rollcage: Path, cvise_seconds: float) -> None:
    status = status_of(command, file)
    print(f"  {'input':<9}{len(file.read_bytes().splitlines()):>7,} lines, which ends with {status}")
    small = file.with_name("small" + file.suffix)
    ours = measure(
        "Rollcage",
        [str(rollcage), "reduce", str(file), "-o", str(small), "--", *command, "{}"],
        600,
        small,
        command,
    )
    if not shutil.which("cvise") or cvise_seconds == 0:
        return
    test = file.with_name("interesting.sh")
    # A damaged heap gives an abort or a segfault by luck, and Rollcage takes either too.
    either: set[int] = {signal.SIGABRT, signal.SIGSEGV}
    signals = either if -status in either else {-status}
    endings = "|".join(str(128 + number) for number in signals)
    run = shlex.join([*command, file.name])
    test.write_text(f"#!/bin/sh\ntimeout 20 {run}\ncase $? in {endings}) ;; *) exit 1 ;; esac\n")
    test.chmod(0o755)
    cores = len(os.sched_getaffinity(0))
    theirs = measure(
        "C-Vise", ["cvise", "--not-c", f"-n{cores}", str(test), file.name], cvise_seconds, file, command
    )
    print(
        f"  C-Vise leaves {theirs[0] / ours[0]:,.1f} times the lines after {theirs[1] / ours[1]:.1f} times as long"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["haystack", "numba-ir"])
    parser.add_argument("--stage", type=Path, default=TOP / "build/stage")
    parser.add_argument("--toolchains", type=Path, default=TOP / "build/toolchains")
    parser.add_argument("--cvise-seconds", type=float, default=240, help="0 leaves C-Vise out")
    arguments = parser.parse_args()
    cuda = Path(subprocess.check_output([TOP / "tools/find-cuda.sh"], text=True).strip())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for case in arguments.cases:
        if case not in ("haystack", "numba-ir", "numba-record"):
            parser.error(f"there is no case {case}")
        print(case)
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TMPDIR"] = folder  # for what C-Vise leaves when it is stopped
            file, command = prepare(case, Path(folder), cuda, arguments.toolchains.resolve())
            compare(file, command, arguments.stage.resolve() / "bin/rollcage", arguments.cvise_seconds)


if __name__ == "__main__":
    main()
