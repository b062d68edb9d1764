"""A CuPy kernel lacks a __syncthreads(). Rollcage does not see races; compute-sanitizer's racecheck does."""

import cupy as cp

SOURCE = """#line 6 "race.py"
extern "C" __global__ void mirror(int* values) {
  __shared__ int tile[1024];
  tile[threadIdx.x] = values[threadIdx.x];
  values[threadIdx.x] = tile[1023 - threadIdx.x];
}
"""

mirror = cp.RawKernel(SOURCE, "mirror", options=("-lineinfo",))
values = cp.arange(1024, dtype=cp.int32)
mirror((1,), (1024,), (values,))
wrong = sum(value != 1023 - index for index, value in enumerate(values.tolist()))
print(f"{wrong} of 1024 values are wrong")
