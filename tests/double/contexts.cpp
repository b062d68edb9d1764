#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "double/double.hpp"

namespace cuda_double {
namespace {

enum class State { fresh, started, forked } state;
CUctx_st primaries[] = {{.alive = false, .references = 0}, {.alive = false, .references = 0, .device = 1}};

template <class Object>
CUresult create(Object** object, const Owned& owner) {
  *object = new Object{owner};
  return CUDA_SUCCESS;
}

}  // namespace

CUresult destroy(Owned* object) {
  ENTER(initialized());
  crash_unless_alive(object);
  object->destroyed = true;
  return CUDA_SUCCESS;
}

void end_context(CUcontext context) {
  context->alive = false;
  context->fault = context->pending_fault = CUDA_SUCCESS;
  context->queues = nullptr;
  context->limits.clear();
  ++context->generation;
}

CUresult wait_for_work() {
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    ENTER(usable());
    if (run_late_stores() && poll_work() != CUDA_ERROR_NOT_READY) return usable();
  }
}

CUresult poll_work() {
  ENTER(usable());
  run_late_stores();
  CUctx_st& current = *context_stack.back();
  // Decided first, so that the words of the launches are never behind the answer.
  std::erase_if(current.gates, std::mem_fn(&Gate::is_open));
  const bool is_busy = !current.gates.empty() || std::chrono::steady_clock::now() < current.busy_until;
  advance_queues();
  if (pending_callbacks > 0 || is_busy) return CUDA_ERROR_NOT_READY;
  const CUresult pending = current.pending_fault;
  if (pending) tell_of_fault(pending);
  for (CUcontext context : contexts) {
    if (context->alive && context->device == current.device && pending) context->fault = pending;
  }
  return pending;
}

int driver_version() {
  const char* version = std::getenv("DOUBLE_DRIVER_VERSION");
  return version ? std::atoi(version) : 13000;
}

CUresult initialized() {
  return state == State::started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult usable() {
  if (const CUresult result = initialized()) return result;
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  return context_stack.back()->alive ? context_stack.back()->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult outside_capture() {
  for (CUstream stream : capturing) stream->broken = true;
  return !capturing.empty() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : initialized();
}

Owned owned_by_current() {
  return {context_stack.back()->root(), context_stack.back()->root()->generation};
}

void crash_unless_alive(const Owned* object) {
  if (!object->alive()) raise(SIGSEGV);
}

void crash_unless_alive(CUstream stream) {
  if (stream > CU_STREAM_PER_THREAD) crash_unless_alive(static_cast<Owned*>(stream));
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuInit(unsigned /*flags*/) {
  if (state == State::fresh) {
    if (const char* seconds = std::getenv("DOUBLE_START_SECONDS")) sleep(std::atoi(seconds));
    state = State::started;
    contexts = {&primaries[0], &primaries[1]};
    listen_for_dump_requests();
    pthread_atfork(nullptr, nullptr, [] { state = State::forked; });
  }
  return initialized();
}

CUresult cuDriverGetVersion(int* version) {
  *version = driver_version();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char** name) {
  static thread_local std::string text;
  *name = (text = "CUDA_ERROR_" + std::to_string(result)).c_str();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char** text) {
  *text = result == CUDA_SUCCESS ? "no error" : "an error";
  return CUDA_SUCCESS;
}

// Like the real one, it returns its own addresses and not what its symbol table has come to say.
CUresult cuGetProcAddress(const char* name, void** address, int /*version*/, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* /*status*/) {
  const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  const std::map<std::string, void*> known{
      {"cuStreamQuery", reinterpret_cast<void*>(cuStreamQuery)},
      {"cuMemcpyDtoHAsync",
       reinterpret_cast<void*>(per_thread ? cuMemcpyDtoHAsync_v2_ptsz : cuMemcpyDtoHAsync)}};
  *address = known.contains(name) ? known.at(name) : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 || ordinal == 1 ? initialized() : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 2;
  return initialized();
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::strncpy(name, "Test double", size);
  return initialized();
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const std::map<CUdevice_attribute, int> known{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
                                                {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
                                                {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
                                                {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
                                                {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
                                                {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
                                                {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
                                                {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
                                                {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
                                                {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
                                                {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
                                                {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
                                                {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
                                                {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048}};
  *value = known.contains(attribute) ? known.at(attribute) : 0;
  return attribute < CU_DEVICE_ATTRIBUTE_MAX ? initialized() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ENTER(initialized());
  *context = &primaries[device];
  (*context)->alive = true;
  ++(*context)->references;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ENTER(initialized());
  if (--primaries[device].references == 0) end_context(&primaries[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  ENTER(initialized());
  end_context(&primaries[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  *active = primaries[device].alive;
  return initialized();
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*options*/, unsigned /*flags*/,
                     CUdevice device) {
  ENTER(initialized());
  for (CUcontext other : contexts) {
    if (other->alive && other->device == device && other->fault) return other->fault;
  }
  context_stack.push_back(*context = contexts.emplace_back(new CUctx_st{.device = device}));
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  ENTER(initialized());
  if (!context->alive) return CUDA_ERROR_INVALID_CONTEXT;
  end_context(context);
  if (!context_stack.empty() && context_stack.back() == context) context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext* context, unsigned /*flags*/) {
  ENTER(usable());
  ++(*context = context_stack.back())->references;
  return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context) {
  return --context->references == 0 ? cuCtxDestroy(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return initialized();
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  if (context) *context = context_stack.back();
  context_stack.pop_back();
  return initialized();
}

CUresult cuCtxSetCurrent(CUcontext context) {
  cuCtxPopCurrent(nullptr);
  return context ? cuCtxPushCurrent(context) : initialized();
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = context_stack.empty() ? nullptr : context_stack.back();
  return initialized();
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = context_stack.empty() ? 0 : context_stack.back()->device;
  return context_stack.empty() ? CUDA_ERROR_INVALID_CONTEXT : initialized();
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  ENTER(CUDA_SUCCESS);
  *id = reinterpret_cast<uintptr_t>(context) + context->generation;  // a reset gives it a new one
  return context->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxSynchronize() {
  if (!capturing.empty()) return outside_capture();
  return wait_for_work();
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* /*properties*/) {
  return create(pool, {});
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return destroy(pool);
}
