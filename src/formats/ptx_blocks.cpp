#include "formats/ptx_blocks.hpp"

namespace rollcage::formats {

void PtxBlocks::add_label(std::string_view name) {
  blocks_.emplace_back();
  labels_[name] = size() - 1;
}

void PtxBlocks::add_branch(const PtxInstruction& instruction) {
  const bool has_target = instruction.opcode == "bra" && !instruction.operands.empty();
  blocks_.back() = {has_target ? instruction.operands[0] : "", !instruction.guard.predicate.empty(),
                    instruction.guard};
  if (has_target && labels_.contains(instruction.operands[0])) end_of_loops_ = size();
  has_indirect_branch_ |= instruction.opcode == "brx";
  blocks_.emplace_back();
}

PtxBlocks::Exits PtxBlocks::exits(size_t block) const {
  const auto label = labels_.find(blocks_[block].target);
  return {blocks_[block].falls_through ? block + 1 : size(), label == labels_.end() ? size() : label->second};
}

}  // namespace rollcage::formats
