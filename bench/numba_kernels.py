"""Prints the seconds that Numba takes to compile and first launch twenty kernels, after one to warm up."""

import math
import time
import warnings
from typing import Any

import numpy as np
from numba import cuda


def launch_series(terms: int, values: Any) -> None:
    def kernel(a: Any) -> None:
        i = cuda.grid(1)
        total = 0.0
        for j in range(terms):
            total += math.sin(a[i] * j) + math.exp(-a[i] / (j + 1)) + math.pow(a[i], 1.3 + j)
        a[i] = total

    cuda.jit(kernel)[4, 256](values)


warnings.filterwarnings("ignore", ".*Grid size")
ones = cuda.to_device(np.ones(1024))
launch_series(3, ones)
start = time.perf_counter()
for count in range(4, 24):
    launch_series(count, ones)
cuda.synchronize()
print(time.perf_counter() - start)
