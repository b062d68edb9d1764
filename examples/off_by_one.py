"""A CuPy kernel writes one element too many, and its test passes. Run it as a program or with pytest."""

import cupy as cp

SOURCE = """
extern "C" __global__ void count_up(int* values, int size) {
  if (threadIdx.x <= size) values[threadIdx.x] = threadIdx.x;
}
"""


def test_count_up() -> None:
    values = cp.empty(100, cp.int32)
    cp.RawKernel(SOURCE, "count_up")((1,), (128,), (values, cp.int32(100)))
    assert values.tolist() == list(range(100))


if __name__ == "__main__":
    test_count_up()
