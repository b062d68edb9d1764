"""For Numba 0.49 with CUDA 10.2: compile kernels that copy rows into a local array, N times. Needs no GPU."""

import sys

from numba import cuda, float32
from numba.cuda.compiler import compile_kernel
from numba.cuda.cudadrv import nvvm


def copy_rows(source, out):
    tile = cuda.local.array((3, 4), float32)
    for row in range(3):
        for column in range(4):
            tile[row, column] = source[row, column]
    out[0] = tile[cuda.threadIdx.x, cuda.threadIdx.y]


for _ in range(int(sys.argv[1])):
    kernel = compile_kernel(copy_rows, (float32[:, ::1], float32[::1]), link=[])
    ptx = nvvm.llvm_to_ptx(kernel._func.ptx.llvmir, opt=3, arch="compute_70")
    print(b".entry" in ptx)
