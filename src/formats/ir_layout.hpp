#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "formats/ir.hpp"
#include "formats/ir_tokens.hpp"

namespace rollcage::formats {

// A type under NVVM's 64-bit data layout. Sizes saturate; an opaque or unknown type has none.
struct IrLayout {
  uint64_t size = 0;
  uint64_t alignment = 1;
  uint64_t scalars = 0;  // how many values the code generator makes of it
  bool pointer = false;
};

// Lays out the types of one module, each named type once.
class IrLayouts {
 public:
  explicit IrLayouts(const IrModule& module) : module_(&module) {}

  // Of the type that `text` starts with.
  IrLayout of(std::string_view text);
  // What a parameter or an argument carries: its own type, or with `byval` the one that it points at.
  IrLayout passed(std::string_view operand);

 private:
  IrLayout read(IrTokens& tokens, int depth);
  IrLayout read_base(IrTokens& tokens, int depth);
  IrLayout read_fields(IrTokens& tokens, bool packed, int depth);
  IrLayout named(std::string_view name, int depth);

  const IrModule* module_;
  std::unordered_map<std::string_view, IrLayout> named_;
};

}  // namespace rollcage::formats
