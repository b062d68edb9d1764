// Kernels that hang or fault: stalls NAME. Each prints what its waits and copies returned.

#include <chrono>
#include <cstdio>
#include <string>

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
  return now;
}

__global__ void wait_for_flag(volatile int* flag, unsigned long long patience) {
  const unsigned long long start = nanoseconds();
  // clang-format off
  if (threadIdx.x < 32) while (*flag == 0 && nanoseconds() - start < patience) {}  // spins
  // clang-format on
  __syncthreads();  // waits
  flag[1] = 1;
}

__global__ void good(int* values) {
  values[threadIdx.x] += 1;
}

// The warp has ended by the time that this faults.
__global__ void store_last(int* values, long long index) {
  if (blockIdx.x == 2 && threadIdx.x == 5) values[index] = 1;  // last store
}

__global__ void store_midway(volatile int* values, long long index) {
  if (blockIdx.x == 2 && threadIdx.x == 5) values[index] = 1;  // midway store
  __threadfence_system();
  for (int round = 0; round < 100; ++round) values[0] = values[0] + 1;
}

__global__ void store_loaded(int* values, long long index) {
  if (blockIdx.x == 2 && threadIdx.x == 5) values[0] = values[index];  // load store
}

int main(int /*count*/, char** arguments) {
  constexpr long long kFarAway = 1LL << 38;
  const std::string name = arguments[1];
  const bool ends_with_store = name == "store_last" || name == "store_then_copy";
  int* values = nullptr;
  int host = 0;
  cudaMalloc(&values, 4096);
  cudaMemset(values, 0, 4096);
  const auto start = std::chrono::steady_clock::now();
  if (name == "spin") wait_for_flag<<<4, 128>>>(values, 20'000'000'000);  // spin launch
  for (int round = 0; name == "healthy" && round < 20; ++round) {
    wait_for_flag<<<1, 128>>>(values, 1'000'000'000);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  }
  for (int round = 0; name.find("store") == 0 && round <= 100; ++round) {
    if (round < 100) good<<<1, 32>>>(values);
    if (round == 50 && name == "store_midway") store_midway<<<4, 32>>>(values, kFarAway);  // midway launch
    if (round == 50 && name == "store_load") store_loaded<<<4, 32>>>(values, kFarAway);    // load launch
    if (round == 100 && ends_with_store) store_last<<<4, 32>>>(values, kFarAway);          // last launch
  }
  if (name == "store_then_copy")
    std::printf("copy %d\n", cudaMemcpy(&host, values, 4, cudaMemcpyDeviceToHost));
  std::printf("wait %d\n", cudaStreamSynchronize(nullptr));
  std::printf("copy %d\n", cudaMemcpy(&host, values, 4, cudaMemcpyDeviceToHost));
  std::printf("seconds %.1f\n",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
