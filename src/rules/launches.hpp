#pragma once

#include <array>
#include <variant>

#include "rules/evidence.hpp"
#include "rules/queries.hpp"

// A launch's shape, and what its kernel needs of the device.
namespace rollcage::rules {

using Dimensions = std::array<uint32_t, 3>;

struct LaunchShape {
  Dimensions grid{};
  Dimensions block{};
  uint32_t shared_bytes = 0;
  bool cooperative = false;
  bool overlaps = false;  // with the kernel before it
};

struct LaunchUse {
  std::string_view call;
  std::string_view kernel;
  uint64_t handle = 0;
  bool of_library = false;  // the handle is a CUkernel
};

// After the driver has rejected a launch. For both of these, the kernel's context must be current.
Verdict explain_launch(const LaunchUse& use, const LaunchShape& shape, CUresult result,
                       const Queries& queries);

// How many blocks of this shape can be resident at once, or why none can, or the driver's error.
std::variant<uint64_t, Finding, CUresult> largest_cooperative_grid(const LaunchUse& use,
                                                                   const LaunchShape& shape,
                                                                   const Queries& queries);
// After a kernel's first launch has succeeded.
Verdict check_local_reservation(const LaunchUse& use, const Queries& queries);

}  // namespace rollcage::rules
