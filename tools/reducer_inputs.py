"""Large inputs that crash a compiler, for the reducer's tests and benchmark."""

from __future__ import annotations

import subprocess
from pathlib import Path

NUMBA_MODULE = Path(__file__).resolve().parents[1] / "tests/reduce/numba_module.ll"


def write_haystack(nvcc: Path, out: Path, functions: int) -> None:
    """Debug PTX of many functions, one of which comes from a file whose path is too long for ptxas."""
    parts = []
    for index in range(functions):
        path = "p" * 20_000 if index == functions // 3 else f"stage{index}.cu"
        parts.append(f"""#line 1 "{path}"
__device__ float stage{index}(const float* in, int count) {{
  float best = {index};
  for (int at = 0; at < count; ++at) best = in[at] < best ? in[at + {index}] + best : in[at] * best;
  return best;
}}""")
    stores = "".join(f"out[{index}] = stage{index}(out, count);\n" for index in range(functions))
    source = out.with_suffix(".cu")
    source.write_text("\n".join([*parts, f"__global__ void all(float* out, int count) {{\n{stores}}}\n"]))
    subprocess.run([nvcc, "-G", "-ptx", "-arch=sm_89", source, "-o", out], check=True, cwd="/")


def numba_module_with_malformed_intrinsic() -> str:
    """A memset that lacks three arguments, planted in a condition in a loop."""
    lines = NUMBA_MODULE.read_text().splitlines()
    (place,) = [number for number, line in enumerate(lines) if "call" in line and "sqrt" in line]
    lines[place:place] = [
        '  %planted = bitcast float* %"arg.out.4" to i8*',
        "  call void @llvm.memset.p0i8.i64(i8* %planted)",
    ]
    return "\n".join([*lines, "declare void @llvm.memset.p0i8.i64(i8*)", ""])
