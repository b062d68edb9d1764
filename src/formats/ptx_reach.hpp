#pragma once

#include <vector>

#include "formats/ptx_blocks.hpp"
#include "formats/ptx_pointers.hpp"
#include "formats/ptx_ranges.hpp"

namespace rollcage::formats {

// Which of a kernel's accesses one launch can come to. A launch over no elements comes to none, and may be
// given any pointer. It holds views of the kernel's text.
class PtxReach {
 public:
  explicit PtxReach(const PtxFunction& kernel);

  // False if these arguments keep every thread from each access through that slot.
  bool may_follow(ParameterSlot slot, LaunchArguments arguments) const;

 private:
  std::vector<bool> reached_blocks(const PtxRanges::Values& values) const;

  PtxBlocks blocks_;
  PtxRanges ranges_;
  std::vector<PointerAccess> accesses_;
};

}  // namespace rollcage::formats
