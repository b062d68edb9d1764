#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ptx_blocks.hpp"

namespace rollcage::formats {

// Which parts of a kernel its arguments can switch off. A switch is a test among arguments and
// constants alone, as in `use_pointer ? *alpha : value`. A test of a thread's index is none, and nor is a
// test of order that comes before a loop, which is how a compiler asks whether that loop runs at all.
class PtxSwitches {
 public:
  // Give it the body in order.
  void add(const PtxInstruction& instruction, size_t block);

  bool is_switch(std::string_view predicate) const;

  // Takes a set of bits for each block, and gives those that can be reached however the switches are set.
  uint64_t reached_either_way(const PtxBlocks& blocks, std::vector<uint64_t> bits) const;

 private:
  // A `sum` may be a loop's counter, so any test of it counts as one of order.
  enum class Source : uint8_t { other, constant, arguments, sum, order, equality };

  Source source_of(std::string_view operand) const;
  Source source_of_result(const PtxInstruction& instruction) const;

  std::vector<Source> guards_;  // of the branch that ends each block, as far as the last branch
  std::unordered_map<std::string_view, Source> registers_;  // only those that come from arguments
};

}  // namespace rollcage::formats
