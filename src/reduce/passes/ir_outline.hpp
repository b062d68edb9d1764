#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/ir.hpp"

// NVVM IR in the pieces that can be removed. Views are of the text.
namespace rollcage::reduce {

struct IrBlock {
  std::string_view label;  // with its colon; empty for an entry block that has none
  std::string_view name;
  std::vector<formats::IrInstruction> instructions;  // the last is the terminator
};

std::vector<IrBlock> ir_blocks(const formats::IrFunction& function);

// Everything at the top level but the functions.
std::vector<std::string_view> ir_top_lines(const formats::IrModule& module);

std::vector<std::string_view> ir_tokens(std::string_view text);

// Clears up after a removal: whatever still refers to something that is gone is removed or made `undef`,
// branches to lost blocks go elsewhere, and phi nodes lose the edges that no longer exist.
std::string mend_ir(std::string text);

}  // namespace rollcage::reduce
