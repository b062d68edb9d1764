// The queries that have a shortcut past the guard, which opens at their first call.

#include <dlfcn.h>
#include <sys/mman.h>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

CUresult device_of(CUdevice* device, CUcontext context) {
  static void* const kFunction = dlsym(RTLD_DEFAULT, "cuCtxGetDevice_v2");
  return reinterpret_cast<CUresult (*)(CUdevice*, CUcontext)>(kFunction)(device, context);
}

// `places` has room for four numbers.
void ask_all(int* places) {
  CUcontext context = nullptr;
  std::fill_n(places, 4, -1);
  must(cuCtxGetCurrent(&context));
  must(cuCtxGetDevice(&places[0]));
  must(device_of(&places[1], nullptr));
  must(cuDevicePrimaryCtxGetState(0, reinterpret_cast<unsigned*>(&places[2]), &places[3]));
  expect(context && places[0] == 0 && places[1] == 0 && places[2] != -1 && places[3] == 1);
}

void open_shortcuts() {
  int places[4];
  must(cuCtxSetCurrent(primary_context()));
  for (int round = 0; round < 2; ++round) ask_all(places);
}

template <class Result>
Result* read_only() {
  return reinterpret_cast<Result*>(on_host(kPage, PROT_READ));
}

CORRECT(shortcuts_answer_on_the_stack_and_elsewhere, SUCCESS) {
  open_shortcuts();
  ask_all(reinterpret_cast<int*>(on_host(kPage)));
  CUdevice device = -1;
  must(device_of(&device, primary_context()));
  expect(device == 0);
  return CUDA_SUCCESS;
}

CORRECT(shortcuts_keep_the_error_of_a_probe, ERROR_INVALID_CONTEXT) {
  open_shortcuts();
  must(cuCtxSetCurrent(nullptr));
  CUdevice device = 0;
  expect(device_of(&device, nullptr) == CUDA_ERROR_INVALID_CONTEXT);
  return cuCtxGetDevice(&device);
}

MISTAKE(shortcut_to_a_read_only_context, "host-range-invalid", ERROR_INVALID_VALUE, "its result to pctx") {
  open_shortcuts();
  return cuCtxGetCurrent(read_only<CUcontext>());
}

MISTAKE(shortcut_to_a_read_only_device, "host-range-invalid", ERROR_INVALID_VALUE, "its result to device") {
  open_shortcuts();
  return cuCtxGetDevice(read_only<CUdevice>());
}

MISTAKE(shortcut_to_a_contexts_read_only_device, "host-range-invalid", ERROR_INVALID_VALUE,
        "its result to device") {
  open_shortcuts();
  return device_of(read_only<CUdevice>(), nullptr);
}

MISTAKE(shortcut_to_read_only_flags, "host-range-invalid", ERROR_INVALID_VALUE, "its result to flags") {
  open_shortcuts();
  int active = 0;
  return cuDevicePrimaryCtxGetState(0, read_only<unsigned>(), &active);
}

MISTAKE(shortcut_to_a_read_only_state, "host-range-invalid", ERROR_INVALID_VALUE, "its result to active") {
  open_shortcuts();
  unsigned flags = 0;
  return cuDevicePrimaryCtxGetState(0, &flags, read_only<int>());
}

MISTAKE(shortcut_with_a_destroyed_context, "context-destroyed", ERROR_CONTEXT_IS_DESTROYED,
        "not sent to the driver") {
  open_shortcuts();
  CUcontext context = new_context();
  must(cuCtxDestroy(context));
  CUdevice device = 0;
  return device_of(&device, context);
}

MISTAKE(shortcut_with_a_wild_context, "handle-invalid", ERROR_INVALID_CONTEXT, "cuCtxGetDevice") {
  open_shortcuts();
  CUdevice device = 0;
  return device_of(&device, reinterpret_cast<CUcontext>(kWild));
}

}  // namespace
}  // namespace scenarios
