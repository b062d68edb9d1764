#pragma once

#include <string>

#include "cuda/queries.hpp"
#include "findings/finding.hpp"
#include "rules/queries.hpp"
#include "runtime/forked.hpp"

// The functions that the library cannot do without.
// clang-format off
#define ROLLCAGE_RUNTIME_CALLS(X) \
  X(cuCtxGetCurrent) X(cuCtxGetId) X(cuCtxPopCurrent_v2) X(cuCtxPushCurrent_v2) X(cuDeviceGet) \
  X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRelease_v2) X(cuDevicePrimaryCtxRetain) X(cuDriverGetVersion) \
  X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventQuery) X(cuEventRecord) X(cuEventSynchronize) \
  X(cuFuncGetAttribute) X(cuFuncGetParamInfo) X(cuFuncSetAttribute) X(cuGetErrorName) X(cuGetErrorString) \
  X(cuInit) X(cuLaunchCooperativeKernel) X(cuLaunchKernel) X(cuMemAllocFromPoolAsync) X(cuMemAllocHost_v2) \
  X(cuMemFreeAsync) X(cuMemFreeHost) X(cuMemGetInfo_v2) X(cuMemPoolCreate) X(cuMemPoolGetAttribute) \
  X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuModuleGetFunction) \
  X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuStreamCreate) \
  X(cuStreamDestroy_v2) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent)
// clang-format on

namespace rollcage::runtime::detail {

struct Driver {
  const char* path;
  int version;  // 13000 for CUDA 13.0
};

// Filled in by start_driver(). It has no destructor, so it serves during exit.
inline Driver driver;

// For the rules.
const rules::Queries& queries();

// Opens and initialises the driver, once.
void start_driver();
[[noreturn]] void fail_after_fork();

// "CALL failed with CUDA_ERROR_...".
findings::Finding call_failed(CUresult result, std::string_view call);
[[noreturn]] void fail_call(CUresult result, std::string_view call);

inline void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) [[unlikely]]
    fail_call(result, call);
}

}  // namespace rollcage::runtime::detail
