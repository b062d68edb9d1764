"""Copies from the GPU into a NumPy array that has been freed. The driver dies of a segmentation fault."""

import cupy as cp
import numpy as np

result = cp.zeros(1 << 24, cp.float32)
address = np.empty(1 << 24, np.float32).ctypes.data  # nothing keeps this array alive
result.data.copy_to_host(address, result.nbytes)
