#pragma once

#include <cuda.h>

#include <algorithm>

namespace rollcage::rules {

// Whether the code is a kernel's fault, which every later call in the context inherits.
inline bool is_kernel_fault(CUresult result) {
  constexpr CUresult kFaults[] = {
      CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
      CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
      CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED,
      CUDA_ERROR_TENSOR_MEMORY_LEAK};
  return std::ranges::count(kFaults, result) > 0;
}

// Those, and the errors that lose a context where no kernel need be at fault.
inline bool is_sticky(CUresult result) {
  constexpr CUresult kOthers[] = {CUDA_ERROR_CONTAINED, CUDA_ERROR_EXTERNAL_DEVICE,
                                  CUDA_ERROR_MPS_CLIENT_TERMINATED, CUDA_ERROR_ECC_UNCORRECTABLE,
                                  CUDA_ERROR_NVLINK_UNCORRECTABLE};
  return is_kernel_fault(result) || std::ranges::count(kOthers, result) > 0;
}

}  // namespace rollcage::rules
