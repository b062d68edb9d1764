// What has ended must not be trusted, nor held against what takes its address.

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

// Leaves the green context as the only holder of the primary one.
CUgreenCtx enter_green_context() {
  CUcontext green = new_green_context();
  must(cuCtxSetCurrent(green));
  must(cuDevicePrimaryCtxRelease(0));
  return reinterpret_cast<CUgreenCtx>(green);
}

void leave_green_context(CUgreenCtx green) {
  must(cuCtxSetCurrent(nullptr));
  must(cuGreenCtxDestroy(green));
  must(cuCtxSetCurrent(primary_context()));
}

CORRECT(registration_under_a_green_context_ends_with_the_primary, SUCCESS) {
  CUgreenCtx green = enter_green_context();
  char* buffer = on_host(kMiB);
  must(cuMemHostRegister(buffer, kMiB, 0));
  leave_green_context(green);
  expect(mmap(buffer, kMiB, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
         buffer);
  return cuMemcpyDtoH(buffer, on_device(kMiB), kMiB);
}

MISTAKE(event_of_a_green_context_ends_with_the_primary, "event-destroyed", ERROR_CONTEXT_IS_DESTROYED,
        "by cuGreenCtxDestroy") {
  CUgreenCtx green = enter_green_context();
  CUevent event = new_event();
  leave_green_context(green);
  return cuEventQuery(event);
}

std::string kernel_with(int parameters) {
  std::string ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k(.param .u64 p0";
  for (int index = 1; index < parameters; ++index) ptx += ", .param .u64 p" + std::to_string(index);
  return ptx + ") { ret; }\n";
}

CUresult launch_with(CUfunction kernel, int parameters) {
  uint64_t zero = 0;
  void* arguments[8] = {};
  std::fill_n(arguments, parameters, &zero);
  return launch(kernel, arguments);
}

CUfunction function_of_library(CUlibrary library) {
  CUkernel kernel = nullptr;
  CUfunction found = nullptr;
  must(cuLibraryGetKernel(&kernel, library, "k"));
  must(cuKernelGetFunction(&found, kernel));
  return found;
}

CUfunction found_again_through_its_module(CUfunction known) {
  CUmodule module = nullptr;
  must(cuFuncGetModule(&module, known));
  return function("k", module);
}

CORRECT(address_of_a_function_found_through_its_module_is_used_again, SUCCESS) {
  for (int round = 0; round < 40; ++round) {
    const int parameters = round % 2 ? 1 : 6;
    CUlibrary library = load_library(kernel_with(parameters));
    CUfunction kernel = function_of_library(library);
    must(launch_with(round % 2 ? kernel : found_again_through_its_module(kernel), parameters));
    must(cuCtxSynchronize());
    must(cuLibraryUnload(library));
  }
  return CUDA_SUCCESS;
}

MISTAKE(function_found_through_its_module_ends_with_its_library, "function-unloaded", ERROR_INVALID_HANDLE,
        "by cuLibraryUnload") {
  CUlibrary library = load_library(kernel_with(1));
  CUfunction kernel = found_again_through_its_module(function_of_library(library));
  must(cuLibraryUnload(library));
  return launch_with(kernel, 1);
}

template <class... Arguments>
void call_by_name(const char* name, Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

DOUBLE_CORRECT(kernel_is_replaced_unseen, SUCCESS) {
  CUfunction kernel = function("k", load(kernel_with(6)));
  must(launch_with(kernel, 6));
  call_by_name("replace_kernel_unseen", kernel, function("k", load(kernel_with(1))));
  must(launch_with(kernel, 1));
  return launch_with(kernel, 1);
}

DOUBLE_CORRECT(unknown_function_makes_a_stream_at_an_ended_ones_address, SUCCESS) {
  CUstream ended = new_stream();
  CUstream made = nullptr;
  must(cuStreamDestroy(ended));
  call_by_name("cuQueueOpen", &made);
  expect(made == ended);
  return cuStreamSynchronize(made);
}

DOUBLE_CORRECT(unknown_function_begins_a_capture, SUCCESS) {
  CUstream stream = new_stream();
  const CUdeviceptr block = on_device(kPage);
  call_by_name("cuQueueRecord", stream);
  return cuMemcpyDtoHAsync(on_host(kPage, PROT_NONE), block, kPage, stream);
}

CUstream stream_of_destroyed_green_context_in_13_1() {
  setenv("DOUBLE_DRIVER_VERSION", "13010", 1);
  const auto green = reinterpret_cast<CUgreenCtx>(new_green_context());
  CUstream stream = nullptr;
  must(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  must(cuGreenCtxDestroy(green));
  return stream;
}

DOUBLE_CORRECT(stream_is_destroyed_after_its_green_context, SUCCESS) {
  return cuStreamDestroy(stream_of_destroyed_green_context_in_13_1());
}

SCENARIO(detached_stream_is_used, "context-destroyed", static_cast<CUresult>(917), "by cuGreenCtxDestroy",
         kDoubleOnly) {
  return cuStreamQuery(stream_of_destroyed_green_context_in_13_1());
}

}  // namespace
}  // namespace scenarios
