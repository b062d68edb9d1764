// A correct program on the statically linked runtime, which leans on the failures that the runtime causes on
// purpose. With an argument it ends with one mistake.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#define MUST(call) must(call, #call)

static void must(cudaError_t result, const char* text) {
  if (result == cudaSuccess) return;
  std::printf("%s: %s\n", text, cudaGetErrorName(result));
  std::exit(1);
}

__device__ int total;

__global__ void add(int* values, int amount) {
  values[threadIdx.x] += amount;
  atomicAdd(&total, amount);
}

static void work() {
  int* values = nullptr;
  int host[32] = {};
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  MUST(cudaStreamSynchronize(nullptr));
  MUST(cudaStreamCreate(&stream));
  MUST(cudaMallocAsync(&values, sizeof host, stream));
  MUST(cudaMemcpyAsync(values, host, sizeof host, cudaMemcpyDefault, stream));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<1, 32, 0, stream>>>(values, 2);
  MUST(cudaStreamEndCapture(stream, &graph));
  MUST(cudaGraphInstantiate(&executable, graph));
  MUST(cudaGraphLaunch(executable, stream));
  MUST(cudaStreamSynchronize(stream));
  add<<<1, 32>>>(values, 3);
  MUST(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost));
  MUST(cudaMemcpyFromSymbol(&host[1], total, sizeof total));
  MUST(cudaFreeAsync(values, stream));
  MUST(cudaGraphExecDestroy(executable));
  MUST(cudaGraphDestroy(graph));
  MUST(cudaStreamDestroy(stream));
  std::printf("%d %d\n", host[0], host[1]);
}

// Each array may take the address of the last.
static void use_arrays() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  float row[64] = {};
  for (int round = 0; round < 4; ++round) {
    cudaMipmappedArray_t mipmap = nullptr;
    cudaArray_t level = nullptr;
    cudaResourceDesc resource{cudaResourceTypeArray};
    const cudaTextureDesc sampling{};
    cudaTextureObject_t texture = 0;
    MUST(cudaMallocArray(&resource.res.array.array, &format, 64, 64));
    MUST(cudaMallocMipmappedArray(&mipmap, &format, {64, 64, 0}, 2));
    MUST(cudaGetMipmappedArrayLevel(&level, mipmap, 0));
    for (cudaArray_t array : {resource.res.array.array, level})
      MUST(cudaMemcpy2DToArray(array, 0, 0, row, sizeof row, sizeof row, 1, cudaMemcpyHostToDevice));
    MUST(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    MUST(cudaDestroyTextureObject(texture));
    MUST(cudaFreeMipmappedArray(mipmap));
    MUST(cudaFreeArray(resource.res.array.array));
  }
}

int main(int count, char** /*arguments*/) {
  work();
  // Each of these is the first call of a thread, which has no context yet.
  cudaEvent_t event = nullptr;
  MUST(cudaEventCreate(&event));
  std::thread([] { MUST(cudaStreamQuery(nullptr)); }).join();
  std::thread([] { MUST(cudaDeviceSynchronize()); }).join();
  std::thread([&] { MUST(cudaEventRecord(event)); }).join();
  std::thread([&] { MUST(cudaStreamWaitEvent(nullptr, event)); }).join();
  std::thread(work).join();
  use_arrays();
  MUST(cudaDeviceReset());
  work();
  use_arrays();

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM  // there the driver itself crashes as the child exits
  std::fflush(stdout);
  if (fork() == 0) return 0;
  wait(nullptr);
#endif

  if (count > 1) {
    cudaStream_t stream = nullptr;
    int* values = nullptr;
    MUST(cudaMalloc(&values, 128));
    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamDestroy(stream));
    add<<<1, 32, 0, stream>>>(values, 1);  // the mistake
    std::printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  }
}
