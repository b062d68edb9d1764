#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "formats/ptx_tokens.hpp"

namespace rollcage::formats {

// What an instruction runs under.
struct PtxGuard {
  std::string_view predicate;  // empty if it always runs
  bool negated = false;
};

struct PtxInstruction {
  PtxGuard guard;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<std::string_view> operands;

  bool has(std::string_view modifier) const { return std::ranges::count(modifiers, modifier) > 0; }
  bool has_any(std::initializer_list<std::string_view> wanted) const {
    return std::ranges::any_of(wanted, [&](std::string_view modifier) { return has(modifier); });
  }
  bool is_64_bit() const { return has_any({".u64", ".s64", ".b64"}); }
  // Whether control can go elsewhere than to the next instruction, calls apart.
  bool branches() const;

  // Each name in its first operand, unless that is an address.
  template <class Visit>
  void for_each_result(Visit visit) const {
    if (operands.empty() || operands[0].starts_with('[')) return;
    PtxTokens tokens(operands[0]);
    for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
      if (token[0] == '%' || is_ptx_name_character(token[0])) visit(token);
    }
  }

  // False for a statement that is no instruction.
  bool read(std::string_view statement);
};

}  // namespace rollcage::formats
