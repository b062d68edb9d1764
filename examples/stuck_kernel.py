"""A CuPy kernel waits for a flag that nothing sets. It gives up after six seconds, to free the GPU."""

import cupy as cp

SOURCE = """#line 6 "stuck_kernel.py"

// In nanoseconds.
#define READ_CLOCK(into) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(into))

extern "C" __global__ void consume(volatile int* ready, int slot) {
  long long start, now;
  READ_CLOCK(start);
  now = start;
  // One thread waits for the flag, and the others wait for it.
  if (threadIdx.x == 0)
    while (!ready[slot] && now - start < 6000000000) READ_CLOCK(now);
  __syncthreads();
  ready[2 + threadIdx.x] = 1;
}
"""

consume = cp.RawKernel(SOURCE, "consume", options=("-lineinfo",))
ready = cp.asarray([1] + [0] * 129, cp.int32)
consume((1,), (128,), (ready, cp.int32(0)))
consume((1,), (128,), (ready, cp.int32(1)))
consume((1,), (128,), (ready, cp.int32(0)))
print("Waiting for the GPU", flush=True)
cp.cuda.Device().synchronize()
