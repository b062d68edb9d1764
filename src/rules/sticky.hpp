#pragma once

#include <cuda.h>

#include <algorithm>

namespace rollcage::rules {

// Whether the code is a kernel's fault, which every later call in the context inherits.
inline bool is_sticky(CUresult result) {
  constexpr CUresult kSticky[] = {
      CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
      CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
      CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED,
      CUDA_ERROR_TENSOR_MEMORY_LEAK};
  return std::ranges::count(kSticky, result) > 0;
}

}  // namespace rollcage::rules
