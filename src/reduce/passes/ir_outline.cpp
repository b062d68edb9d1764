#include "reduce/passes/ir_outline.hpp"

#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"

namespace rollcage::reduce {

std::vector<IrBlock> ir_blocks(const formats::IrFunction& function) {
  std::vector<IrBlock> blocks;
  for (formats::IrInstruction& instruction : formats::read_instructions(function)) {
    if (instruction.opcode.empty()) {
      blocks.push_back({instruction.text, formats::ir_name(formats::IrTokens(instruction.text).next())});
      continue;
    }
    if (blocks.empty()) blocks.emplace_back();
    blocks.back().instructions.push_back(std::move(instruction));
  }
  return blocks;
}

std::vector<std::string_view> ir_top_lines(const formats::IrModule& module) {
  std::vector<std::string_view> lines;
  std::string_view start = formats::without_byte_order_mark(module.text).substr(0, 0);
  const auto read_up_to = [&](std::string_view end) {
    formats::IrTokens tokens(formats::spanning(start, end));
    for (std::string_view first = tokens.next_group(); !first.empty(); first = tokens.next_group()) {
      tokens.rest_of_line();
      lines.push_back(formats::spanning(first, tokens.position()));
    }
  };
  for (const formats::IrFunction& function : module.functions) {
    read_up_to(function.text.substr(0, 0));
    start = function.text.substr(function.text.size());
  }
  read_up_to(module.text.substr(module.text.size()));
  return lines;
}

std::vector<std::string_view> ir_tokens(std::string_view text) {
  std::vector<std::string_view> all;
  formats::IrTokens tokens(text);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) all.push_back(token);
  return all;
}

}  // namespace rollcage::reduce
