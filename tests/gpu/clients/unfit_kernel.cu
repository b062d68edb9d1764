// A kernel with no code for any GPU in a PC: unfit_kernel ask|launch. Prints what the runtime said.

#include <cstdio>
#include <string>

__global__ void unfit() {}

int main(int /*count*/, char** arguments) {
  cudaFuncAttributes attributes{};
  if (arguments[1] == std::string("ask")) {
    cudaFuncGetAttributes(&attributes, unfit);
  } else {
    unfit<<<1, 1>>>();  // the launch
  }
  std::printf("%s\n", cudaGetErrorName(cudaGetLastError()));
}
