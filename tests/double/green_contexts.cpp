#include "double/double.hpp"

using namespace cuda_double;

CUresult cuDeviceGetDevResource(CUdevice /*device*/, CUdevResource* /*resource*/,
                                CUdevResourceType /*type*/) {
  return initialized();
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* /*parts*/, unsigned* /*groups*/,
                                     const CUdevResource* /*whole*/, CUdevResource* /*rest*/,
                                     unsigned /*flags*/, unsigned /*least*/) {
  return initialized();
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* /*description*/, CUdevResource* /*parts*/,
                                   unsigned /*count*/) {
  return initialized();
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc /*description*/, CUdevice device,
                          unsigned /*flags*/) {
  CUcontext primary = nullptr;
  ENTER(cuDevicePrimaryCtxRetain(&primary, device));
  *green =
      reinterpret_cast<CUgreenCtx>(contexts.emplace_back(new CUctx_st{.device = device, .primary = primary}));
  return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  *context = reinterpret_cast<CUcontext>(green);
  return initialized();
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  auto* context = reinterpret_cast<CUcontext>(green);
  ENTER(context->alive ? initialized() : CUDA_ERROR_CONTEXT_IS_DESTROYED);
  end_context(context);
  return cuDevicePrimaryCtxRelease(context->device);
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned flags, int /*priority*/) {
  context_stack.push_back(reinterpret_cast<CUcontext>(green));
  const CUresult result = cuStreamCreate(stream, flags);
  context_stack.pop_back();
  return result;
}
