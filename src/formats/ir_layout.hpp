#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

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
  struct Named {
    IrLayout layout;
    bool entered = false;
    bool finished = false;
  };

  // What `read` gives once the named types that it meets are laid out.
  template <class Read>
  IrLayout settled(Read read);
  void lay_out_wanted();

  IrLayout read(IrTokens& tokens, int depth);
  IrLayout read_base(IrTokens& tokens, int depth);
  IrLayout read_fields(IrTokens& tokens, bool packed, int depth);
  IrLayout named(std::string_view name);

  const IrModule* module_;
  std::unordered_map<std::string_view, Named> named_;
  std::vector<std::string_view> wanted_;  // names that were met before they were laid out
};

}  // namespace rollcage::formats
