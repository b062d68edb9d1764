#include "cuda/codes.hpp"

#include <algorithm>

namespace rollcage::cuda {

bool is_kernel_fault(CUresult result) {
  constexpr CUresult kFaults[] = {
      CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
      CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
      CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED,
      CUDA_ERROR_TENSOR_MEMORY_LEAK};
  return std::ranges::count(kFaults, result) > 0;
}

bool is_sticky(CUresult result) {
  constexpr CUresult kOthers[] = {CUDA_ERROR_CONTAINED, CUDA_ERROR_EXTERNAL_DEVICE,
                                  CUDA_ERROR_MPS_CLIENT_TERMINATED, CUDA_ERROR_ECC_UNCORRECTABLE,
                                  CUDA_ERROR_NVLINK_UNCORRECTABLE};
  return is_kernel_fault(result) || std::ranges::count(kOthers, result) > 0;
}

bool breaks_capture(CUresult result) {
  constexpr CUresult kBreaking[] = {
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_MERGE,
      CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,   CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
      CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,    CUDA_ERROR_CAPTURED_EVENT,
      CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD};
  return std::ranges::count(kBreaking, result) > 0;
}

}  // namespace rollcage::cuda
