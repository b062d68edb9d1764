"""Writes kernels.ptx and runs ptxas on it, as Triton does. Needs ptxas on PATH, and no GPU.

The kernels are sound, but the name of their source is 20,000 characters long, as generated names can be.
"""

import subprocess
import sys
from pathlib import Path

HEADER = f""".version 7.8
.target sm_75
.address_size 64
.file 1 "{"d" * 20000}"
"""
KERNEL = """.visible .entry put_{number}(.param .u64 out)
{{
  .reg .u64 %address;
  .loc 1 {number} 0
  ld.param.u64 %address, [out];
  st.u32 [%address], {number};
  ret;
}}
"""

Path("kernels.ptx").write_text(HEADER + "".join(KERNEL.format(number=n) for n in range(1, 51)))
status = subprocess.call(["ptxas", "-arch=sm_90", "-lineinfo", "kernels.ptx", "-o", "kernels.cubin"])
print(f"ptxas failed with error code {status}" if status else "Assembled kernels.cubin")
sys.exit(1 if status else 0)
