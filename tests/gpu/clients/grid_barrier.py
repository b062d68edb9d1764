"""A correct Numba program in which each block reads, between grid barriers, what another has written."""

import warnings

import numpy as np
from numba import cuda

warnings.simplefilter("ignore")

# Reaches the barrier by the device runtime's way, which no repair of Numba's IR touches.
SOURCE = """
extern "C" __device__ unsigned long long cudaCGGetIntrinsicHandle(enum cudaCGScope);
extern "C" __device__ cudaError_t cudaCGSynchronize(unsigned long long, unsigned);
extern "C" __device__ int meet_in_driver(int* status) {
  *status = cudaCGSynchronize(cudaCGGetIntrinsicHandle(static_cast<cudaCGScope>(1)), 0);
  return 0;
}"""
meet_in_driver = cuda.declare_device("meet_in_driver", "int32()", link=cuda.CUSource(SOURCE))


@cuda.jit
def pass_along(values, rounds, mixed):
    x, y, z = cuda.grid(3)
    width, height, _ = cuda.gridsize(3)
    own = (z * height + y) * width + x
    for turn in range(rounds):
        values[1 - turn % 2, own] = values[turn % 2, (own + 1001) % values.shape[1]] + 1
        if mixed and turn % 3 == 1:
            meet_in_driver()
        else:
            cuda.cg.this_grid().sync()


for grid, block in ((1, 1, 1), (1, 1, 1)), ((64, 1, 1), (100, 1, 1)), ((4, 3, 2), (8, 4, 3)):
    for mixed in False, True:
        start = np.arange(np.prod(grid + block))
        values = cuda.to_device(np.stack([start, start]))
        pass_along[grid, block](values, 1000, mixed)
        print((values.copy_to_host()[0] == np.roll(start, -1001 * 1000) + 1000).all())
