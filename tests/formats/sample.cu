// Compiled at build time into the images that the readers are tested on.
struct Arguments {
  int count;
  float* values;
  double* total;
  float* optional;
};

extern "C" __global__ void gather(float* out, long index, Arguments arguments) {
  float scratch[5000];
  for (int i = 0; i < arguments.count; ++i) scratch[i] = arguments.values[i];
  out[index + threadIdx.x] = scratch[index];
  if (threadIdx.x == 0) atomicAdd(arguments.total, 1.0);
  if (arguments.count) *arguments.optional = 1;
}
