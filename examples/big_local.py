"""One thread of a CuPy kernel has a 64 KiB array, for which the driver reserves 16.5 GiB of an H100."""

import cupy as cp

SOURCE = """
extern "C" __global__ void square(int* value) {
  int squares[16384];
  for (int i = 0; i < 16384; ++i) squares[i] = i * i;
  *value = squares[*value];
}
"""

value = cp.asarray([12], cp.int32)
cp.RawKernel(SOURCE, "square")((1,), (1,), (value,))
print(value.item())
