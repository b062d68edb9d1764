#pragma once

#include <map>
#include <string>

#include "runtime/context_state.hpp"

namespace rollcage::runtime::detail {

// An image that is safe to hand to the driver: whole, aligned, ended by a NUL, and if PTX, repaired and
// checked. PTX that may crash the driver's JIT has been tried out in a worker.
std::string vetted_image(const ContextState& context, std::string_view image);

// Where a kernel's parameters end. PTX gives their count and a cubin their bytes.
struct ParameterBounds {
  uint64_t count = UINT64_MAX;
  uint64_t bytes = UINT64_MAX;
};
using KernelTable = std::map<std::string, ParameterBounds, std::less<>>;
// Empty unless the image is of one architecture.
KernelTable kernels_in(std::string_view image);

// The context must be current.
[[noreturn]] void explain_load(CUresult result, std::string_view image, std::string_view log);

}  // namespace rollcage::runtime::detail
