#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace rollcage::formats {

struct PtxInstruction {
  std::string_view guard;  // the predicate that it runs under, if any
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<std::string_view> operands;

  bool has(std::string_view modifier) const { return std::ranges::count(modifiers, modifier) > 0; }
  bool has_any(std::initializer_list<std::string_view> wanted) const {
    return std::ranges::any_of(wanted, [&](std::string_view modifier) { return has(modifier); });
  }
  bool is_64_bit() const { return has_any({".u64", ".s64", ".b64"}); }

  // False for a statement that is no instruction.
  bool read(std::string_view statement);
};

}  // namespace rollcage::formats
