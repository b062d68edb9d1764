#pragma once

#include <cuda.h>

#include <string_view>

// What the driver's codes mean.
namespace rollcage::cuda {

// "CUDA_ERROR_INVALID_VALUE".
std::string_view result_name(CUresult result);

// A kernel's fault, which every later call in the context inherits.
bool is_kernel_fault(CUresult result);
// Those, and the errors that lose a context where no kernel need be at fault.
bool is_sticky(CUresult result);

// The call was not allowed during a capture, and has broken it.
bool breaks_capture(CUresult result);

}  // namespace rollcage::cuda
