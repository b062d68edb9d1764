#include <array>
#include <cstring>
#include <thread>
#include <vector>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

CUresult launch_with_buffer(size_t size) {
  uint64_t buffer[4] = {on_device(4), 7};
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(function(), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
}

CUresult launch_shaped(unsigned grid, unsigned block, unsigned shared, bool cooperative = false) {
  void* arguments[] = {on_host(8)};
  CUfunction kernel = function("ignore");
  return cooperative ? cuLaunchCooperativeKernel(kernel, grid, 1, 1, block, 1, 1, shared, nullptr, arguments)
                     : cuLaunchKernel(kernel, grid, 1, 1, block, 1, 1, shared, nullptr, arguments, nullptr);
}

CUresult launch_frame(size_t bytes) {
  return launch_store(function("big_frame", load(kernels_ptx(bytes))), on_device(4));
}

MISTAKE(too_few_arguments, "launch-arguments-invalid", ERROR_INVALID_VALUE, "argument 2 of the kernel's 2") {
  CUdeviceptr out = on_device(4);
  void* arguments[] = {&out, nullptr};
  return launch(function(), arguments);
}

MISTAKE(values_for_addresses, "launch-arguments-invalid", ERROR_INVALID_VALUE, "it is a device pointer") {
  void* arguments[] = {reinterpret_cast<void*>(on_device(4)), reinterpret_cast<void*>(7)};
  return launch(function(), arguments);
}

MISTAKE(argument_array_ends_early, "launch-arguments-invalid", ERROR_INVALID_VALUE, "must have 2 entries") {
  CUdeviceptr out = on_device(4);
  void** arguments = reinterpret_cast<void**>(on_host(kPage) + kPage) - 1;
  arguments[0] = &out;
  return launch(function(), arguments);
}

MISTAKE(no_argument_array, "launch-arguments-invalid", ERROR_INVALID_VALUE, "the driver returned") {
  return launch(function(), nullptr);
}

MISTAKE(argument_unmapped_after_use, "launch-arguments-invalid", ERROR_INVALID_VALUE, "no readable memory") {
  CUfunction kernel = function("ignore");
  void* arguments[] = {on_host(kPage)};
  for (int round = 0; round < 1000; ++round) must(launch(kernel, arguments));
  munmap(arguments[0], kPage);
  return launch(kernel, arguments);
}

CORRECT(arguments_on_the_heap_and_at_a_mappings_end, SUCCESS) {
  std::vector<CUdeviceptr> out{on_device(4)};
  char* value = on_host(kPage) + kPage - 4;
  value[0] = 9;
  std::vector<void*> arguments{out.data(), value};
  must(launch(function(), arguments.data()));
  unsigned stored = 0;
  must(cuMemcpyDtoH(&stored, out[0], 4));
  expect(stored == 9);
  return CUDA_SUCCESS;
}

// A kernel that has run before takes a shorter way through the guard, which must miss nothing.
CUfunction warmed(const char* name = "store") {
  CUfunction kernel = function(name);
  uint64_t record[] = {on_device(8), on_device(8)};
  void* arguments[] = {record, record + 1};
  for (int round = 0; round < 3; ++round) must(launch(kernel, arguments));
  return kernel;
}

CUresult launch_configured(CUfunction kernel, CUstream stream, CUevent completion = nullptr) {
  uint64_t values[] = {on_device(4), 7};
  void* arguments[] = {values, values + 1};
  CUlaunchAttribute option{.id = CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT};
  option.value.launchCompletionEvent.event = completion;
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, &option, completion ? 1U : 0U};
  return cuLaunchKernelEx(&config, kernel, arguments, nullptr);
}

MISTAKE(warm_too_few_arguments, "launch-arguments-invalid", ERROR_INVALID_VALUE, "argument 2 of") {
  CUdeviceptr out = on_device(4);
  void* arguments[] = {&out, on_host(kPage, PROT_NONE)};
  return launch(warmed(), arguments);
}

MISTAKE(warm_unreadable_array, "launch-arguments-invalid", ERROR_INVALID_VALUE, "must have 2 entries") {
  return launch(warmed(), reinterpret_cast<void**>(on_host(kPage, PROT_NONE)));
}

MISTAKE(warm_host_argument, "argument-host-memory", SUCCESS, "argument 1 of") {
  return launch_store(warmed(), address_of(on_host(kPage)));
}

MISTAKE(warm_freed_field, "argument-freed", SUCCESS, "store_field") {
  CUfunction kernel = warmed("store_field");
  uint64_t record[] = {1, freed_on_device()};
  void* arguments[] = {record};
  return launch(kernel, arguments);
}

SCENARIO(warm_number_that_looks_freed, "argument-freed", CUDA_ERROR_INVALID_VALUE, "not known whether",
         kStrict) {
  CUfunction kernel = warmed("ignore");
  return launch_store(kernel, freed_on_device());
}

// As cuBLAS launches. The first word of the buffer is where the kernel stores the second.
class WarmBuffer {
 public:
  WarmBuffer() {
    for (int round = 0; round < 3; ++round) must(launch(values.data(), kSize));
  }

  CUresult launch(void* buffer, size_t size) const {
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    return launch(extra);
  }
  CUresult launch(void** extra) const {
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1};
    return cuLaunchKernelEx(&config, kernel_, nullptr, extra);
  }

  static constexpr size_t kSize = 12;
  std::array<uint64_t, 2> values{on_device(4 * kMiB), 7};

 private:
  CUfunction kernel_ = function();
};

CORRECT(warm_buffer_of_arguments, SUCCESS) {
  WarmBuffer warm;
  for (void* place : {static_cast<void*>(warm.values.data()), static_cast<void*>(on_host(kPage))}) {
    warm.values = {on_device(4), warm.values[1] + 1};
    std::memmove(place, warm.values.data(), WarmBuffer::kSize);
    must(warm.launch(place, WarmBuffer::kSize));
    unsigned stored = 0;
    must(cuMemcpyDtoH(&stored, warm.values[0], 4));
    expect(stored == warm.values[1]);
  }
  return CUDA_SUCCESS;
}

MISTAKE(warm_buffer_with_freed_pointer, "argument-freed", SUCCESS, "argument 1 of") {
  WarmBuffer warm;
  must(cuMemFree(warm.values[0]));
  return warm.launch(warm.values.data(), WarmBuffer::kSize);
}

MISTAKE(warm_buffer_unreadable, "host-range-invalid", ERROR_INVALID_VALUE, "CU_LAUNCH_PARAM_BUFFER_POINTER") {
  return WarmBuffer().launch(on_host(kPage, PROT_NONE), WarmBuffer::kSize);
}

MISTAKE(warm_buffer_too_short, "launch-buffer-size", SUCCESS, "warning[") {
  WarmBuffer warm;
  return warm.launch(warm.values.data(), 8);
}

MISTAKE(warm_buffer_too_long, "launch-buffer-size", ERROR_LAUNCH_OUT_OF_RESOURCES, "16 bytes of arguments") {
  WarmBuffer warm;
  return warm.launch(warm.values.data(), 16);
}

MISTAKE(warm_extra_unreadable, "host-range-invalid", ERROR_INVALID_VALUE, "its argument extra") {
  return WarmBuffer().launch(reinterpret_cast<void**>(on_host(kPage, PROT_NONE)));
}

MISTAKE(warm_argument_freed_since, "argument-freed", SUCCESS, "argument 1 of") {
  CUfunction kernel = function();
  const CUdeviceptr out = on_device(4 * kMiB);
  for (int round = 0; round < 3; ++round) must(launch_store(kernel, out));
  must(cuMemFree(out));
  return launch_store(kernel, out);
}

MISTAKE(warm_rejected_shape, "launch-dimensions", ERROR_INVALID_VALUE, "1025x1x1") {
  void* arguments[] = {on_host(8)};
  return cuLaunchKernel(warmed("ignore"), 1, 1, 1, 1025, 1, 1, 0, nullptr, arguments, nullptr);
}

MISTAKE(warm_stream_destroyed, "stream-destroyed", ERROR_INVALID_HANDLE, "cuLaunchKernelEx was given") {
  CUfunction kernel = warmed();
  CUstream stream = new_stream();
  must(launch_configured(kernel, stream));
  must(cuStreamDestroy(stream));
  return launch_configured(kernel, stream);
}

MISTAKE(warm_event_destroyed, "event-destroyed", ERROR_INVALID_HANDLE, "cuLaunchKernelEx was given") {
  CUfunction kernel = warmed();
  CUevent event = new_event();
  must(cuEventDestroy(event));
  return launch_configured(kernel, nullptr, event);
}

MISTAKE(warm_module_unloaded, "function-unloaded", ERROR_INVALID_HANDLE, "by cuModuleUnload") {
  CUmodule module = load();
  CUfunction kernel = function("store", module);
  for (int round = 0; round < 3; ++round) must(launch_store(kernel, on_device(4)));
  must(cuModuleUnload(module));
  return launch_store(kernel, on_device(4));
}

CORRECT(warm_pooled_block_is_issued_again, SUCCESS) {
  CUfunction kernel = warmed();
  for (int round = 0; round < 3; ++round) {
    CUdeviceptr out = 0;
    must(cuMemAllocAsync(&out, kPage, nullptr));
    must(launch_store(kernel, out));
    must(cuMemFreeAsync(out, nullptr));
  }
  return cuCtxSynchronize();
}

MISTAKE(buffer_too_long, "launch-buffer-size", ERROR_LAUNCH_OUT_OF_RESOURCES, "16 bytes of arguments") {
  return launch_with_buffer(16);
}

MISTAKE(buffer_too_short, "launch-buffer-size", SUCCESS, "warning[") {
  return launch_with_buffer(8);
}

CORRECT(buffer_of_the_right_size, SUCCESS) {
  return launch_with_buffer(12);
}

MISTAKE(freed_argument, "argument-freed", SUCCESS, "PTX reads or writes through it") {
  CUfunction kernel = function();
  return launch_store(kernel, freed_on_device());
}

MISTAKE(argument_freed_between_launches, "argument-freed", SUCCESS, "by cuMemFree") {
  CUfunction kernel = function();
  on_device(4);
  const CUdeviceptr out = on_device(4);
  must(launch_store(kernel, out));
  must(cuMemFree(out));
  return launch_store(kernel, out);
}

MISTAKE(freed_argument_next_to_a_live_block, "argument-freed", SUCCESS, "argument 1 of") {
  const CUdeviceptr out = freed_on_device() - 64;
  return launch_store(function(), out);
}

CORRECT(end_of_a_range_is_where_a_freed_block_was, SUCCESS) {
  CUfunction kernel = function("store_field");
  const CUdeviceptr start = on_device(kPage);
  const CUdeviceptr next = on_device(kPage);
  expect(next == start + kPage);
  must(cuMemFree(next));
  uint64_t range[] = {start, next};
  void* arguments[] = {range};
  return launch(kernel, arguments);
}

CORRECT(pointer_to_an_array_that_counts_from_one, SUCCESS) {
  CUfunction kernel = function();
  return launch_store(kernel, one_based_array());
}

MISTAKE(freed_argument_in_a_record, "argument-freed", SUCCESS, "store_field") {
  CUfunction kernel = function("store_field");
  uint64_t record[] = {1, freed_on_device()};
  void* arguments[] = {record};
  return launch(kernel, arguments);
}

MISTAKE(freed_argument_of_a_fatbin, "argument-freed", SUCCESS, "argument 1 of") {
  CUfunction kernel = function("store", load(built("kernel.fatbin")));
  return launch_store(kernel, freed_on_device());
}

MISTAKE(freed_argument_of_linked_ptx, "argument-freed", SUCCESS, "argument 1 of") {
  std::string ptx = kernels_ptx();
  CUlinkState link = nullptr;
  void* image = nullptr;
  size_t size = 0;
  must(cuLinkCreate(0, nullptr, nullptr, &link));
  must(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "kernels", 0, nullptr, nullptr));
  must(cuLinkComplete(link, &image, &size));
  CUfunction kernel = function("store", load(std::string(static_cast<char*>(image), size)));
  must(cuLinkDestroy(link));
  return launch_store(kernel, freed_on_device());
}

SCENARIO(number_that_looks_freed, "argument-freed", CUDA_ERROR_INVALID_VALUE, "not known whether", kStrict) {
  CUfunction kernel = function("ignore");
  return launch_store(kernel, freed_on_device());
}

MISTAKE(host_argument, "argument-host-memory", SUCCESS, "sent to the driver all the same") {
  return launch_store(function(), address_of(on_host(kPage)));
}

CORRECT(pinned_argument, SUCCESS) {
  char* out = pinned(kPage);
  must(launch_store(function(), address_of(out)));
  must(cuCtxSynchronize());
  expect(out[0] == 7);
  return CUDA_SUCCESS;
}

MISTAKE(frame_does_not_fit, "local-memory-too-large", ERROR_OUT_OF_MEMORY, "x 270,336 resident threads") {
  // Takes enough that the frames cannot fit on a larger GPU either.
  size_t free = 0;
  size_t total = 0;
  must(cuMemGetInfo(&free, &total));
  if (free > 100'000 * kMiB) on_device(free - 100'000 * kMiB);
  return launch_frame(480'000);
}

MISTAKE(frame_over_the_limit, "local-memory-too-large", ERROR_INVALID_VALUE, "under 512 KiB") {
  return launch_frame(900'000);
}

CORRECT(frame_that_fits, SUCCESS) {
  return launch_frame(4096);
}

MISTAKE(cooperative_grid_too_large, "cooperative-grid-too-large", ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
        "= 2,112 blocks") {
  return launch_shaped(2113, 128, 0, true);
}

CORRECT(cooperative_grid_that_fits, SUCCESS) {
  return launch_shaped(2112, 128, 0, true);
}

MISTAKE(too_much_shared_memory, "shared-memory-limit", ERROR_INVALID_VALUE, "allows 49,152 bytes") {
  return launch_shaped(1, 1, 49'153);
}

MISTAKE(empty_grid, "launch-dimensions", ERROR_INVALID_VALUE, "an empty grid") {
  return launch_shaped(0, 1, 0);
}

MISTAKE(block_too_large, "launch-dimensions", ERROR_INVALID_VALUE, "1025x1x1") {
  return launch_shaped(1, 1025, 0);
}

GPU_MISTAKE(the_drivers_log_is_included, "launch-dimensions", ERROR_INVALID_VALUE,
            "driver log Grid Dimension") {
  return launch_shaped(0, 1, 0);
}

CORRECT(launch_at_every_limit, SUCCESS) {
  return launch_shaped(1, 1024, 49'152);
}

// The kernel `ignore` gets the pointer, and `store` faults on another.
CUresult fault_after_passing(CUdeviceptr pointer) {
  CUmodule module = load();
  CUfunction ignore = function("ignore", module);
  CUfunction store = function("store", module);
  must(launch_store(ignore, pointer));
  must(launch_store(store, 16));
  expect(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  return cuStreamQuery(nullptr);
}

MISTAKE(fault_is_inherited, "device-fault", ERROR_ILLEGAL_ADDRESS, "by cuCtxSynchronize") {
  return fault_after_passing(0);
}

MISTAKE(fault_is_not_laid_on_a_doubtful_argument, "device-fault", ERROR_ILLEGAL_ADDRESS,
        "store wrote to unmapped memory") {
  return fault_after_passing(address_of(on_host(kPage)));
}

SCENARIO(pointers_are_checked_once_the_recording_is_full_of_names, "argument-freed", CUDA_SUCCESS,
         "kernel     store", kDoubleOnly) {
  constexpr int kKernels = 3600;
  const auto name_of = [](int index) { return std::string(4000, 'k') + std::to_string(index); };
  std::string ptx = ".version 8.0\n.target sm_75\n.address_size 64\n";
  for (int index = 0; index < kKernels; ++index) ptx += ".visible .entry " + name_of(index) + "() { ret; }\n";
  CUmodule module = load(ptx);
  for (int index = 0; index < kKernels; ++index)
    must(launch(function(name_of(index).c_str(), module), nullptr));
  return launch_store(function(), freed_on_device());
}

}  // namespace
}  // namespace scenarios
