"""Kernels that hang or fault, from Python: stalls.py NAME [grid|block|fault]. Prints the exception and its delay."""

import sys
import time
import warnings

import numpy as np

warnings.simplefilter("ignore")

SCATTER = """extern "C" __global__ void scatter(float* values, long long index) {
  if (blockIdx.x == 2 && threadIdx.x == 5) values[index] = 1;
}"""


def numba_barrier(scope):
    from llvmlite import ir
    from numba import cuda, int64
    from numba.cuda.extending import intrinsic

    @intrinsic
    def clock(_typing):
        def generate(_context, builder, _signature, _arguments):
            return builder.asm(
                ir.FunctionType(ir.IntType(64), []), "mov.u64 $0, %globaltimer;", "=l", [], True
            )

        return int64(), generate

    @cuda.jit(lineinfo=True)
    def meet_in_grid(values):
        start = clock()
        while cuda.blockIdx.x == 3 and clock() - start < 20_000_000_000:  # kept from the grid
            pass
        cuda.cg.this_grid().sync()  # the grid's barrier
        values[cuda.grid(1)] = 1

    @cuda.jit(lineinfo=True)
    def meet_in_block(values):
        start = clock()
        while cuda.threadIdx.x < 32 and clock() - start < 20_000_000_000:  # kept from the block
            pass
        cuda.syncthreads()  # the block's barrier
        values[cuda.grid(1)] = 1

    @cuda.jit(lineinfo=True)
    def fault_in_grid(values):
        start = clock()
        while cuda.blockIdx.x == 3 and clock() - start < 100_000_000:
            pass
        values[0] = values[(cuda.blockIdx.x == 3) * (1 << 38)]  # numba's wild load
        cuda.cg.this_grid().sync()

    meet = {"grid": meet_in_grid, "block": meet_in_block, "fault": fault_in_grid}[scope]
    values = cuda.to_device(np.zeros(8 * 64))
    meet[8, 64](values)  # numba's launch
    return cuda.synchronize


def cupy_store():
    import cupy as cp

    values = cp.zeros(64, cp.float32)
    scatter = cp.RawKernel(SCATTER, "scatter", options=("-lineinfo",))
    scatter.compile()

    def work():
        for _ in range(100):
            cp.add(values, 1, out=values)
        scatter((4,), (32,), (values, np.int64(1 << 38)))  # cupy's launch
        values.get()

    return work


def torch_graph():
    import cupy as cp
    import torch

    values = torch.zeros(64, device="cuda")
    scatter = cp.RawKernel(SCATTER, "scatter", options=("-lineinfo",))
    scatter((4,), (32,), (np.uint64(values.data_ptr()), np.int64(0)))
    values.add_(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), cp.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
        for _ in range(100):
            values.add_(1)
        scatter((4,), (32,), (np.uint64(values.data_ptr()), np.int64(1 << 38)))  # torch's capture

    def work():
        graph.replay()  # torch's launch
        torch.cuda.synchronize()

    return work


wait = globals()[sys.argv[1]](*sys.argv[2:])
began = time.monotonic()
try:
    wait()
except Exception as error:
    print(f"raised {type(error).__name__} after {time.monotonic() - began:.1f} s", flush=True)
