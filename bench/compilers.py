"""What isolation costs and the cache saves: compilers.py [--stage DIR] [--cuda DIR] [PART...].

The parts are `calls` and `check`, which need no GPU, and `numba`, which needs one and numba-cuda.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

TOP = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TOP / "tools"))
from compiler_client import Handle, JitLink, Nvrtc, Nvvm  # noqa: E402

ROUNDS = 9


def library(cuda: Path, name: str) -> str:
    return str(next(cuda.glob(f"**/lib*/{name}")))


def cuda_source(kernels: int) -> str:
    body = "(float* p, int n) { for (int i = 0; i < n; ++i) p[i] = p[i] * p[n] + sinf(p[i + 1]); }\n"
    return "".join(f'extern "C" __global__ void k{index}{body}' for index in range(kernels))


def ir_module(steps: int) -> str:
    step = """  %at{0} = getelementptr inbounds float, float* %p, i64 {0}
  %old{0} = load float, float* %at{0}, align 4
  %new{0} = fmul float %old{0}, %old{0}
  store float %new{0}, float* %at{0}, align 4
"""
    return f"""target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
define ptx_kernel void @k(float* %p) {{
{"".join(map(step.format, range(steps)))}  ret void
}}
!nvvmir.version = !{{!0}}
!0 = !{{i32 2, i32 0}}
"""


def compile_to_ptx(cuda: Path, kernels: int) -> str:
    ptx = Nvrtc(library(cuda, "libnvrtc.so.13"), cuda_source(kernels)).compile("-lineinfo").get("PTX")
    assert isinstance(ptx, bytes)
    return ptx.rstrip(b"\0").decode()


def time_calls(cuda: Path) -> None:
    """Runs in the process under test. Each figure is from creating a handle to destroying it."""
    # NVRTC's input is mostly functions that nothing calls, as headers are.
    unused = "inline __device__ float unused{}(float* p, int n) {{ return p[n] * p[n + 1] + n; }}\n"
    source = "".join(map(unused.format, range(1210))) + cuda_source(1)
    module, ptx = ir_module(525), compile_to_ptx(cuda, 24)
    assert min(map(len, (source, module, ptx))) >= 100_000, list(map(len, (source, module, ptx)))
    nvvm, nvrtc, jitlink = (
        library(cuda, name) for name in ("libnvvm.so.4", "libnvrtc.so.13", "libnvJitLink.so.13")
    )
    jobs: dict[str, Callable[[], Handle]] = {
        "libNVVM": lambda: Nvvm(nvvm, module).compile("-arch=compute_90"),
        "NVRTC": lambda: Nvrtc(nvrtc, source).compile("-arch=sm_90"),
        "nvJitLink": lambda: JitLink(jitlink, "-arch=sm_90").add(ptx).complete(),
    }
    medians = {}
    for name, job in jobs.items():
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            handle = job()
            assert handle.status == 0, handle.log()
            handle.get("CUBIN" if name == "NVRTC" else handle.outputs[0])
            handle.destroy()
            times.append(time.perf_counter() - start)
            time.sleep(0.03)  # as a front end does its own work between compiles
        medians[name] = statistics.median(times)
    print(json.dumps(medians))


def output_of(command: list[str], **variables: str) -> str:
    return subprocess.check_output(command, text=True, env={**os.environ, **variables})


def bench_calls(rollcage: str, cuda: Path, scratch: Path) -> None:
    inner = [sys.executable, __file__, "--cuda", str(cuda), "inner"]
    bare, isolated, hit = (
        json.loads(output_of(prefix + inner, ROLLCAGE_CACHE_DIR=str(scratch), CUDA_CACHE_DISABLE="1"))
        for prefix in ([], [rollcage, "--no-cache"], [rollcage])
    )
    print("100 KB input   bare ms  isolated ms  ratio  cache hit ms")
    for name, seconds in bare.items():
        print(
            f"{name:<12} {seconds * 1e3:9.1f} {isolated[name] * 1e3:12.1f} {isolated[name] / seconds:6.2f} {hit[name] * 1e3:13.2f}"
        )


def bench_check(rollcage: str, cuda: Path, scratch: Path) -> None:
    head, entry, kernels = compile_to_ptx(cuda, 20).partition(".visible .entry")
    copies = 100_000_000 // len(kernels)
    path = scratch / "large.ptx"
    path.write_text(
        head + "".join((entry + kernels).replace(".entry k", f".entry c{n}") for n in range(copies))
    )
    times = []
    for _ in range(5):
        start = time.perf_counter()
        output_of([rollcage, "check", str(path)])
        times.append(time.perf_counter() - start)
    megabytes = path.stat().st_size / 1e6
    print(f"check: {megabytes / statistics.median(times):.0f} MB/s over {megabytes:.0f} MB of PTX")


def bench_numba(rollcage: str, cuda: Path, scratch: Path) -> None:
    """Cold means that NVIDIA's cache is empty too, and a rerun that it is full."""
    program = [sys.executable, str(TOP / "bench/numba_kernels.py")]
    path = os.pathsep.join(filter(None, [str(TOP / "tools/numba_shim"), os.environ.get("PYTHONPATH")]))
    times: dict[str, list[float]] = {}
    for trial in range(2):
        for launcher, prefix in ("bare", []), ("rollcage", [rollcage]):
            caches = scratch / f"{launcher}{trial}"
            for state in "cold", "rerun":
                seconds = output_of(
                    prefix + program,
                    PYTHONPATH=path,
                    ROLLCAGE_CACHE_DIR=f"{caches}/ours",
                    CUDA_CACHE_PATH=f"{caches}/theirs",
                )
                times.setdefault(f"{launcher} {state}", []).append(float(seconds))
    for state in "cold", "rerun":
        bare, guarded = (statistics.mean(times[f"{launcher} {state}"]) for launcher in ("bare", "rollcage"))
        print(f"numba, {state}: bare {bare:.2f} s, rollcage {guarded:.2f} s, ratio {guarded / bare:.2f}")


def main() -> None:
    parts = {"calls": bench_calls, "check": bench_check, "numba": bench_numba}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", type=Path, default=TOP / "build/stage")
    parser.add_argument("--cuda", type=Path)
    parser.add_argument("parts", nargs="*", default=["calls", "check"])
    options = parser.parse_args()
    cuda = options.cuda or Path(output_of([str(TOP / "tools/find-cuda.sh")]).strip())
    if options.parts == ["inner"]:
        return time_calls(cuda)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](str(options.stage / "bin/rollcage"), cuda, Path(scratch))


if __name__ == "__main__":
    main()
