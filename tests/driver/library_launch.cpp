// Launches as cuBLAS does, from a library of its own. The test gives it that library's name, or another.
#include <cuda.h>

extern "C" [[gnu::visibility("default")]] bool launch_with_pointer(CUfunction kernel, void* pointer) {
  void* arguments[] = {&pointer, &pointer};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) == CUDA_SUCCESS;
}
