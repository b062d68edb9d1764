#include "formats/ptx_reach.hpp"

#include <algorithm>

namespace rollcage::formats {

PtxReach::PtxReach(const PtxFunction& kernel) : ranges_(kernel), accesses_(pointer_accesses(kernel)) {
  blocks_.read(kernel.body, [this](const PtxInstruction& instruction, size_t) { ranges_.add(instruction); });
}

std::vector<bool> PtxReach::reached_blocks(const PtxRanges::Values& values) const {
  std::vector<bool> reached(blocks_.size());
  for (std::vector<size_t> pending{0}; !pending.empty();) {
    const size_t block = pending.back();
    pending.pop_back();
    if (block == blocks_.size() || reached[block]) continue;
    reached[block] = true;
    const std::optional<bool> branches = ranges_.decides(blocks_.guard(block), values);
    const auto [next, target] = blocks_.exits(block);
    if (branches != true) pending.push_back(next);
    if (branches != false) pending.push_back(target);
  }
  return reached;
}

bool PtxReach::may_follow(ParameterSlot slot, LaunchArguments arguments) const {
  if (blocks_.has_indirect_branch()) return true;
  const PtxRanges::Values values = ranges_.evaluate(arguments);
  const std::vector<bool> reached = reached_blocks(values);
  return std::ranges::any_of(accesses_, [&](const PointerAccess& access) {
    return access.slot == slot && reached[access.block] && ranges_.decides(access.guard, values) != false;
  });
}

}  // namespace rollcage::formats
