#pragma once

#include <cuda.h>

#include <atomic>
#include <string>

#include "findings/finding.hpp"

// Every function of the driver's that the library calls.
// clang-format off
#define ROLLCAGE_RUNTIME_CALLS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGet) X(cuDeviceGetAttribute) \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
  X(cuCtxGetCurrent) X(cuCtxGetId) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
  X(cuMemPoolCreate) X(cuMemPoolGetAttribute) X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) \
  X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync) X(cuMemAllocHost) X(cuMemFreeHost) X(cuMemGetInfo) \
  X(cuMemcpyAsync) X(cuMemsetD8Async) \
  X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction) \
  X(cuFuncGetParamInfo) X(cuFuncGetAttribute) X(cuFuncSetAttribute) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuLaunchKernel) X(cuLaunchCooperativeKernel)
// clang-format on

namespace rollcage::runtime::detail {

struct Driver {
#define ROLLCAGE_MEMBER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  ROLLCAGE_RUNTIME_CALLS(ROLLCAGE_MEMBER)
#undef ROLLCAGE_MEMBER
  const char* path;
  int version;  // 13000 for CUDA 13.0
};

// Filled in by start_driver(). It has no destructor, so it serves during exit.
inline Driver driver;

// Set in a child that was forked after the driver started. There the driver must not be called, and no lock
// may be taken, since its holder may not have come along.
inline std::atomic<bool> forked;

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
