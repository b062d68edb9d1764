#include "rules/launches.hpp"

#include <fmt/core.h>

#include "findings/catalogue/launches.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

constexpr uint64_t kLargestFrame = 512 << 10;
// A context starts with this much for each thread.
constexpr uint64_t kUsualStack = 1024;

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
    return about_kernel(findings::kLaunchDimensions, use.kernel,
                        fmt::format("{} was given {} {} of {}", use.call,
                                    given[axis] == 0 ? "an empty" : "an oversized", what, text_of(given)))
        .add("limit", fmt::format("from 1x1x1 to {}", text_of(most)));
  }
  return std::nullopt;
}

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
};

LaunchLimits limits_of(const LaunchUse& use, const Queries& queries) {
  const CUdevice device = queries.current_device();
  const auto of_device = [&](CUdevice_attribute name) { return queries.device_attribute(name, device); };
  const auto of_kernel = [&](CUfunction_attribute name) {
    return queries.kernel_attribute(name, use.handle, use.of_library);
  };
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
    return about_kernel(findings::kLaunchDimensions, use.kernel,
                        fmt::format("{} was given a block of {} threads for a kernel that allows {}",
                                    use.call, volume(shape.block), limits.block_threads))
        .add("registers", fmt::format("{} a thread", limits.registers));
  }
  if (shape.shared_bytes <= limits.dynamic_shared_bytes) return std::nullopt;
  return about_kernel(findings::kSharedMemoryLimit, use.kernel,
                      fmt::format("{} asks for {} of dynamic shared memory for a kernel that allows {}",
                                  use.call, support::exact_size(shape.shared_bytes),
                                  support::exact_size(limits.dynamic_shared_bytes)))
      .add("device", fmt::format("allows {} a block after opting in, of which the kernel declares {}",
                                 support::exact_size(limits.device_shared_bytes),
                                 support::exact_size(limits.static_shared_bytes)));
}

Verdict check_frame(const LaunchUse& use, const LaunchLimits& limits, uint64_t free_bytes,
                    bool out_of_memory) {
  // With no more than the usual stack, it is the memory that is full, which a framework may cure by emptying
  // its cache.
  const uint64_t threads = limits.multiprocessors * limits.multiprocessor_threads;
  const uint64_t total = limits.frame_bytes * threads;
  const bool does_not_fit = out_of_memory && limits.frame_bytes > kUsualStack && total > free_bytes;
  if (!does_not_fit && limits.frame_bytes < kLargestFrame) return std::nullopt;
  Finding finding = about_kernel(findings::kLocalMemoryTooLarge, use.kernel,
                                 fmt::format("{} was given a kernel that needs {} of local memory a thread",
                                             use.call, support::exact_size(limits.frame_bytes)));
  finding.add("needs", fmt::format("{} x {} resident threads = {}, and {} is free",
                                   support::exact_size(limits.frame_bytes), support::with_commas(threads),
                                   support::describe_size(total), support::describe_size(free_bytes)));
  if (limits.frame_bytes >= kLargestFrame) finding.add("limit", "under 512 KiB a thread on any device");
  return finding;
}

Finding cooperative_grid_too_large(const LaunchUse& use, const LaunchShape& shape, const LaunchLimits& limits,
                                   uint64_t resident) {
  return about_kernel(findings::kCooperativeGridTooLarge, use.kernel,
                      fmt::format("{} was given {} blocks, which cannot all be resident at once", use.call,
                                  support::with_commas(volume(shape.grid))))
      .add("resident", fmt::format("{} blocks of {} threads x {} multiprocessors = {} blocks", resident,
                                   volume(shape.block), limits.multiprocessors,
                                   support::with_commas(resident * limits.multiprocessors)));
}

}  // namespace

Verdict explain_launch(const LaunchUse& use, const LaunchShape& shape, CUresult result,
                       const Queries& queries) {
  switch (result) {
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE: {
      const LaunchLimits limits = limits_of(use, queries);
      if (Verdict verdict = check_shape(use, shape, limits)) return verdict;
      const auto resident = queries.resident_blocks(use.handle, volume(shape.block), shape.shared_bytes);
      const uint64_t* blocks = std::get_if<uint64_t>(&resident);
      return cooperative_grid_too_large(use, shape, limits, blocks ? *blocks : 0);
    }
    case CUDA_ERROR_OUT_OF_MEMORY:
      return check_frame(use, limits_of(use, queries), queries.free_memory(), true);
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: {
      const LaunchLimits limits = limits_of(use, queries);
      if (Verdict verdict = check_shape(use, shape, limits)) return verdict;
      return check_frame(use, limits, queries.free_memory(), false);
    }
    default: return std::nullopt;
  }
}

Verdict check_local_reservation(const LaunchUse& use, const Queries& queries) {
  constexpr uint64_t kPartWarnedOf = 10;
  if (queries.kernel_attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, use.handle, use.of_library) <= kUsualStack)
    return std::nullopt;
  const LaunchLimits limits = limits_of(use, queries);
  const uint64_t threads = limits.multiprocessors * limits.multiprocessor_threads;
  const uint64_t reserved = limits.frame_bytes * threads;
  const uint64_t total = queries.total_memory();
  if (total == 0 || reserved < total / kPartWarnedOf) return std::nullopt;
  return about_kernel(findings::kLocalMemoryReserved, use.kernel,
                      fmt::format("{} reserves {} as local memory, {}% of the GPU", use.call,
                                  support::describe_size(reserved), 100 * reserved / total))
      .add("needs", fmt::format("{} a thread x {} resident threads, however few are launched",
                                support::exact_size(limits.frame_bytes), support::with_commas(threads)));
}

std::variant<uint64_t, Finding, CUresult> largest_cooperative_grid(const LaunchUse& use,
                                                                   const LaunchShape& shape,
                                                                   const Queries& queries) {
  const LaunchLimits limits = limits_of(use, queries);
  if (Verdict verdict = check_shape(use, shape, limits)) return *verdict;
  const auto answer = queries.resident_blocks(use.handle, volume(shape.block), shape.shared_bytes);
  if (const CUresult* error = std::get_if<CUresult>(&answer)) return *error;
  const uint64_t resident = std::get<uint64_t>(answer);
  if (resident == 0) return cooperative_grid_too_large(use, shape, limits, 0);
  return resident * limits.multiprocessors;
}

}  // namespace rollcage::rules
