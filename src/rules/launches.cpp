#include "rules/launches.hpp"

#include <fmt/core.h>

#include "findings/catalogue/launches.hpp"
#include "support/host_memory.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

constexpr uint64_t kLargestFrame = 512 << 10;

Finding about_kernel(const findings::Rule& rule, const LaunchUse& use, std::string message) {
  Finding finding(rule, std::move(message));
  finding.add("kernel", support::shown_name(use.kernel));
  return finding;
}

uint64_t volume(const Dimensions& dimensions) {
  return uint64_t{dimensions[0]} * dimensions[1] * dimensions[2];
}

std::string text_of(const Dimensions& dimensions) {
  return fmt::format("{}x{}x{}", dimensions[0], dimensions[1], dimensions[2]);
}

Verdict check_dimensions(const LaunchUse& use, std::string_view what, const Dimensions& given,
                         const Dimensions& most) {
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (given[axis] != 0 && (most[axis] == 0 || given[axis] <= most[axis])) continue;
    return about_kernel(findings::kLaunchDimensions, use,
                        fmt::format("{} was given {} {} of {}", use.call,
                                    given[axis] == 0 ? "an empty" : "an oversized", what, text_of(given)))
        .add("limit", fmt::format("from 1x1x1 to {}", text_of(most)));
  }
  return std::nullopt;
}

}  // namespace

Finding unreadable_argument_array(const LaunchUse& use, uint64_t array, size_t count) {
  return about_kernel(findings::kLaunchArgumentsInvalid, use,
                      fmt::format("{} cannot read the kernel's arguments", use.call))
      .add("array", fmt::format("{:#x}, which must have {} entries", array, count));
}

Finding unreadable_launch_argument(const LaunchUse& use, size_t index, size_t count, uint64_t entry,
                                   uint64_t size, const tracker::Tracker& tracker) {
  Finding finding =
      about_kernel(findings::kLaunchArgumentsInvalid, use,
                   fmt::format("{} cannot read argument {} of the kernel's {}", use.call, index + 1, count));
  const auto block = tracker.device.find(entry);
  const std::string_view reading = entry == 0 ? "it is null, as if there were too few arguments"
                                   : block    ? "it is a device pointer, where the pointer's address belongs"
                                   : entry < support::kPageSize
                                       ? "it looks like the value, where the value's address belongs"
                                       : "it points at no readable memory";
  finding.add("entry",
              fmt::format("{:#x}, for a parameter of {}: {}", entry, support::exact_size(size), reading));
  if (block) add_history(finding, *block);
  return finding;
}

Verdict check_buffer_size(const LaunchUse& use, uint64_t given, uint64_t needed) {
  if (given == needed) return std::nullopt;
  Finding finding =
      about_kernel(findings::kLaunchBufferSize, use,
                   fmt::format("{} was given {} of arguments for a kernel that takes {}", use.call,
                               support::exact_size(given), support::exact_size(needed)));
  if (given > 0 && given < needed) finding.severity = findings::Severity::warning;
  return finding;
}

std::optional<StrayPointer> find_stray(size_t index, uint64_t address, const tracker::Tracker& tracker,
                                       bool reaches_pageable) {
  std::optional<tracker::Block> freed;
  for (const tracker::Blocks* blocks : {&tracker.device, &tracker.host}) {
    const auto block = blocks->find(address);
    if (block && !block->ended) return std::nullopt;
    if (block && block->memory != tracker::Memory::registered) freed = block;
  }
  const bool host = support::readable(reinterpret_cast<const void*>(address), 1);
  if (host ? reaches_pageable : !freed) return std::nullopt;
  return StrayPointer{index, address, freed};
}

Finding stray_argument(const LaunchUse& use, const StrayPointer& stray, bool dereferenced) {
  Finding finding = about_kernel(
      stray.freed ? findings::kArgumentFreed : findings::kArgumentHostMemory, use,
      fmt::format("argument {} of {} points {}", stray.index + 1, use.call,
                  stray.freed ? "into freed memory" : "to host memory that the GPU cannot reach"));
  finding.add("argument", fmt::format("{:#x}; {}", stray.address,
                                      dereferenced ? "the kernel's PTX reads or writes through it"
                                                   : "it is not known whether the kernel follows it"));
  if (stray.freed) add_history(finding, *stray.freed);
  return finding;
}

void add_suspect(Finding& finding, std::string_view kernel, const StrayPointer& stray, uint64_t site) {
  finding.add(
      "suspect",
      fmt::format("argument {} of {} is {:#x}, {}; launched", stray.index + 1, kernel, stray.address,
                  stray.freed ? "in memory that had been freed" : "in host memory that the GPU cannot reach"),
      site);
  if (stray.freed) add_history(finding, *stray.freed);
}

LaunchLimits ask_for_limits(const std::function<uint32_t(CUdevice_attribute)>& of_device,
                            const std::function<uint32_t(CUfunction_attribute)>& of_kernel) {
  return {
      .grid = {of_device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X), of_device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
               of_device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .block = {of_device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                of_device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                of_device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .block_threads = of_kernel(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .registers = of_kernel(CU_FUNC_ATTRIBUTE_NUM_REGS),
      .static_shared_bytes = of_kernel(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
      .dynamic_shared_bytes = of_kernel(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
      .device_shared_bytes = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .frame_bytes = of_kernel(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
      .multiprocessors = of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .multiprocessor_threads = of_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)};
}

Verdict check_shape(const LaunchUse& use, const LaunchShape& shape, const LaunchLimits& limits) {
  if (auto finding = check_dimensions(use, "grid", shape.grid, limits.grid)) return finding;
  if (auto finding = check_dimensions(use, "block", shape.block, limits.block)) return finding;
  if (limits.block_threads == 0) return std::nullopt;
  if (volume(shape.block) > limits.block_threads) {
    return about_kernel(findings::kLaunchDimensions, use,
                        fmt::format("{} was given a block of {} threads for a kernel that allows {}",
                                    use.call, volume(shape.block), limits.block_threads))
        .add("registers", fmt::format("{} a thread", limits.registers));
  }
  if (shape.shared_bytes <= limits.dynamic_shared_bytes) return std::nullopt;
  return about_kernel(findings::kSharedMemoryLimit, use,
                      fmt::format("{} asks for {} of dynamic shared memory for a kernel that allows {}",
                                  use.call, support::exact_size(shape.shared_bytes),
                                  support::exact_size(limits.dynamic_shared_bytes)))
      .add("device", fmt::format("allows {} a block after opting in, of which the kernel declares {}",
                                 support::exact_size(limits.device_shared_bytes),
                                 support::exact_size(limits.static_shared_bytes)));
}

Verdict check_frame(const LaunchUse& use, const LaunchLimits& limits, bool out_of_memory) {
  // A context starts with this much for each thread. With less, it is the memory that is full, which a
  // framework may cure by emptying its cache.
  constexpr uint64_t kUsualStack = 1024;
  const uint64_t threads = limits.multiprocessors * limits.multiprocessor_threads;
  const uint64_t total = limits.frame_bytes * threads;
  const bool does_not_fit = out_of_memory && limits.frame_bytes > kUsualStack && total > limits.free_bytes;
  if (!does_not_fit && limits.frame_bytes < kLargestFrame) return std::nullopt;
  Finding finding = about_kernel(findings::kLocalMemoryTooLarge, use,
                                 fmt::format("{} was given a kernel that needs {} of local memory a thread",
                                             use.call, support::exact_size(limits.frame_bytes)));
  finding.add("needs", fmt::format("{} x {} resident threads = {}, and {} is free",
                                   support::exact_size(limits.frame_bytes), support::with_commas(threads),
                                   support::describe_size(total), support::describe_size(limits.free_bytes)));
  if (limits.frame_bytes >= kLargestFrame) finding.add("limit", "under 512 KiB a thread on any device");
  return finding;
}

Finding cooperative_grid_too_large(const LaunchUse& use, const LaunchShape& shape,
                                   const LaunchLimits& limits) {
  return about_kernel(findings::kCooperativeGridTooLarge, use,
                      fmt::format("{} was given {} blocks, which cannot all be resident at once", use.call,
                                  support::with_commas(volume(shape.grid))))
      .add("resident",
           fmt::format("{} blocks of {} threads x {} multiprocessors = {} blocks",
                       limits.multiprocessor_blocks, volume(shape.block), limits.multiprocessors,
                       support::with_commas(limits.multiprocessor_blocks * limits.multiprocessors)));
}

}  // namespace rollcage::rules
