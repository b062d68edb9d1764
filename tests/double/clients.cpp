// What real clients need of the driver beyond the scenarios.

#include <csignal>

#include "double/double.hpp"

using namespace cuda_double;

namespace {

// The real driver follows whatever it is given. Only the current context is known to be safe here.
void crash_unless_current(CUcontext context) {
  if (context && (context_stack.empty() || context != context_stack.back())) raise(SIGSEGV);
}

}  // namespace

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  crash_unless_current(context);
  return cuCtxGetDevice(device);
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  crash_unless_current(context);
  return cuCtxSynchronize();
}

extern "C" [[gnu::visibility("default")]] CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags,
                                                                  CUdevice device) {
  return cuCtxCreate(context, nullptr, flags, device);
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = capacity();
  return initialized();
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice /*device*/) {
  *uuid = {};
  return initialized();
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* /*address*/, CUipcMemHandle /*handle*/, unsigned /*flags*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}
