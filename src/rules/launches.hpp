#pragma once

#include <cuda.h>

#include <array>
#include <functional>

#include "rules/evidence.hpp"

namespace rollcage::rules {

using Dimensions = std::array<uint32_t, 3>;

struct LaunchShape {
  Dimensions grid{};
  Dimensions block{};
  uint32_t shared_bytes = 0;
  bool cooperative = false;
};

struct LaunchUse {
  std::string_view call;
  std::string_view kernel;
};

// Arguments are counted from 0 here and from 1 in messages.
Finding unreadable_argument_array(const LaunchUse& use, uint64_t array, size_t count);
Finding unreadable_launch_argument(const LaunchUse& use, size_t index, size_t count, uint64_t entry,
                                   uint64_t size, const tracker::Tracker& tracker);
Verdict check_buffer_size(const LaunchUse& use, uint64_t given, uint64_t needed);

// Where an address that a kernel was given leads, when that is to no memory of the GPU's.
struct StrayPointer {
  size_t index = 0;
  uint64_t address = 0;
  std::optional<tracker::Block> freed;  // else it is pageable host memory
};
// For an address that the driver does not know.
std::optional<StrayPointer> find_stray(size_t index, uint64_t address, const tracker::Tracker& tracker,
                                       bool reaches_pageable);
// `dereferenced`: the kernel's PTX shows an access through it.
Finding stray_argument(const LaunchUse& use, const StrayPointer& stray, bool dereferenced);

// Mentions it in a finding about a fault. `site` is the launch's.
void add_suspect(Finding& finding, std::string_view kernel, const StrayPointer& stray, uint64_t site);

// What the driver says of a kernel and its device; 0 where it would not say.
struct LaunchLimits {
  Dimensions grid{};
  Dimensions block{};
  uint64_t block_threads = 0;
  uint64_t registers = 0;
  uint64_t static_shared_bytes = 0;
  uint64_t dynamic_shared_bytes = 0;
  uint64_t device_shared_bytes = 0;
  uint64_t frame_bytes = 0;
  uint64_t multiprocessors = 0;
  uint64_t multiprocessor_threads = 0;
  uint64_t multiprocessor_blocks = 0;  // of this launch, resident at once
  uint64_t free_bytes = 0;
};

// Asks for all of them that are attributes, of the device and of the kernel.
LaunchLimits ask_for_limits(const std::function<uint32_t(CUdevice_attribute)>& of_device,
                            const std::function<uint32_t(CUfunction_attribute)>& of_kernel);

// After the driver has rejected a launch.
Verdict check_shape(const LaunchUse& use, const LaunchShape& shape, const LaunchLimits& limits);
Verdict check_frame(const LaunchUse& use, const LaunchLimits& limits, bool out_of_memory);
Finding cooperative_grid_too_large(const LaunchUse& use, const LaunchShape& shape,
                                   const LaunchLimits& limits);

}  // namespace rollcage::rules
