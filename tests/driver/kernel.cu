extern "C" __global__ void store(unsigned* out, unsigned value) {
  out[threadIdx.x] = value;
}
