// The ways in which kernels bound their work. Each follows `data` only if `count` is above 0.
#define KERNEL extern "C" __global__ void

KERNEL one_each(float* data, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) data[i] = 1;
}

KERNEL unsigned_index(float* data, unsigned count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  data[i] = 1;
}

KERNEL grid_stride(float* data, size_t count) {
  for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    data[i] *= 2;
}

KERNEL serial(float* data, int count) {
  for (int i = 0; i < count; ++i) data[i] += data[i + 1];
}

KERNEL square(float* data, int count) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 100 && y < count) data[y * 100 + x] = 1;
}

KERNEL product(float* data, long count) {
  const long i = blockIdx.x * long{blockDim.x} + threadIdx.x;
  if (i < count * count * 3) data[i] = 1;
}

KERNEL tiles(float* data, int count) {
  for (int tile = 0; tile < (count + 15) / 16; ++tile) data[tile * 16 + threadIdx.x] = 1;
}

KERNEL thirds(float* data, int count) {
  for (int i = threadIdx.x; i < count / 3; i += blockDim.x) data[i] = 1;
}

KERNEL rows(float* data, int count) {
  const int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (warp < count) data[warp * 32 + threadIdx.x % 32] = 1;
}

KERNEL chunk(float* data, int count) {
  const int begin = blockIdx.x * 256;
  for (int i = begin + threadIdx.x; i < min(begin + 256, count); i += blockDim.x) data[i] = 1;
}

KERNEL sum(float* data, int count) {
  __shared__ float total;
  atomicAdd(&total, static_cast<int>(threadIdx.x) < count ? data[threadIdx.x] : 0);
}
