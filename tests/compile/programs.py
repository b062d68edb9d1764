"""What the tests of ptxas, nvlink, cicc and nvcc as programs share."""

import shlex

from compile.running import cuda_root

from compile import inputs

PTXAS, NVCC, NVLINK = (cuda_root() / "bin" / name for name in ("ptxas", "nvcc", "nvlink"))
PTXAS_IN_SHELL = shlex.quote(str(PTXAS))
CICC = cuda_root() / "nvvm/bin/cicc"

HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
SOUND = HEAD + ".visible .entry k() { ret; }\n"
LONG_PATH = HEAD + f'.file 1 "{"d" * 40000}"\n.visible .entry k() {{\n.loc 1 1 0\nret;\n}}\n'
SLOW = (
    HEAD
    + ".visible .entry k(.param .u64 p) {\n.reg .u64 %p; .reg .f64 %x, %y;\nld.param.u64 %p, [p];\n"
    + "ld.volatile.f64 %y, [%p]; div.rn.f64 %x, %x, %y; st.volatile.f64 [%p], %x;\n" * 20000
    + "ret;\n}\n"
)
CUDA = inputs.CUDA + "\n"
SLOW_TO_PREPROCESS = "#define A(x) x x x x x x x x x x\n#define B(x) A(A(A(x)))\nB(B(B(;)))\n"

ASSEMBLE = [PTXAS, "--gpu-name", "sm_80", "k.ptx", "-o", "k.cubin"]
