#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ptx_instruction.hpp"

namespace rollcage::formats {

// Which parts of a kernel its arguments can switch off. A switch is a test among arguments and
// constants alone, as in `use_pointer ? *alpha : value`. A test of a thread's index is none, and nor is a
// test of order that comes before a loop, which is how a compiler asks whether that loop runs at all.
class PtxSwitches {
 public:
  // Give it the body in order.
  void add_label(std::string_view name);
  void add(const PtxInstruction& instruction);

  bool is_switch(std::string_view predicate) const;
  // The number of the run of instructions, with no branch or label inside, that the next one belongs to.
  size_t block() const { return blocks_.size() - 1; }

  // Takes a set of bits for each block, and gives those that can be reached however the switches are set.
  uint64_t reached_either_way(std::vector<uint64_t> bits) const;

 private:
  // A `sum` may be a loop's counter, so any test of it counts as one of order.
  enum class Source : uint8_t { other, constant, arguments, sum, order, equality };

  struct Block {
    std::string_view target;  // of the branch that ends it
    bool falls_through = true;
    Source guard = Source::other;
  };

  Source source_of(std::string_view operand) const;
  Source source_of_result(const PtxInstruction& instruction) const;

  std::vector<Block> blocks_{1};
  size_t end_of_loops_ = 0;  // no block from this one on branches back
  std::unordered_map<std::string_view, size_t> labels_;
  std::unordered_map<std::string_view, Source> registers_;  // only those that come from arguments
};

}  // namespace rollcage::formats
