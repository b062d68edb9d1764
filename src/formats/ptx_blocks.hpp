#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ptx_instruction.hpp"

namespace rollcage::formats {

// A function's control flow. A block is a run of instructions with no branch or label inside.
class PtxBlocks {
 public:
  // Calls `visit` with each instruction in order, and the number of its block.
  template <class Visit>
  void read(std::string_view body, Visit visit) {
    PtxTokens tokens(body);
    PtxInstruction instruction;
    for (auto statement = tokens.next_statement(); !statement.empty(); statement = tokens.next_statement()) {
      if (statement.ends_with(':')) add_label(PtxTokens(statement).next());
      if (!instruction.read(statement)) continue;
      visit(instruction, size() - 1);
      if (instruction.branches()) add_branch(instruction);
    }
  }

  size_t size() const { return blocks_.size(); }
  // No block from this one on branches back.
  size_t end_of_loops() const { return end_of_loops_; }
  bool has_indirect_branch() const { return has_indirect_branch_; }

  // Where a block leads; size() stands for nowhere.
  struct Exits {
    size_t next;    // when its guard fails, or it has no branch
    size_t target;  // of its branch
  };
  Exits exits(size_t block) const;
  PtxGuard guard(size_t block) const { return blocks_[block].guard; }

 private:
  struct Block {
    std::string_view target;
    bool falls_through = true;
    PtxGuard guard;
  };

  void add_label(std::string_view name);
  void add_branch(const PtxInstruction& instruction);

  std::vector<Block> blocks_{1};
  size_t end_of_loops_ = 0;
  bool has_indirect_branch_ = false;
  std::unordered_map<std::string_view, size_t> labels_;
};

}  // namespace rollcage::formats
