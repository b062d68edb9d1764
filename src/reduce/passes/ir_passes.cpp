#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"
#include "reduce/passes/ir_outline.hpp"
#include "reduce/passes/pass.hpp"

// These passes only remove; mend_ir then deals with whatever referred to the thing removed.
namespace rollcage::reduce {
namespace ir {
namespace {

using formats::IrFunction;
using formats::IrInstruction;
using formats::read_ir;

// Calls `visit(blocks, changes)` for each function that has a body.
template <class Visit>
Changes in_bodies(std::string_view text, Visit visit) {
  Changes changes;
  for (const IrFunction& function : read_ir(text).functions) {
    if (const std::vector<IrBlock> blocks = ir_blocks(function); !blocks.empty()) visit(blocks, changes);
  }
  return changes;
}

template <class Wanted>
Changes top_lines(std::string_view text, Wanted wanted) {
  Changes changes;
  for (const std::string_view line : ir_top_lines(read_ir(text))) {
    if (wanted(line)) changes.push_back({removal(text, line)});
  }
  return changes;
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == text.npos;
}

// LLVM wants numbered values without gaps, so none can go until all have names.
Changes numbered_values(std::string_view text) {
  const formats::IrModule module = read_ir(text);
  Changes changes;
  for (const IrFunction& function : module.functions) {
    Change change;
    for (const std::string_view token : ir_tokens(function.text)) {
      if (token[0] == '%' && is_number(token.substr(1)) && !module.types.contains(token.substr(1)))
        change.push_back({token.substr(1, 0), "v."});
    }
    const std::vector<IrBlock> blocks = ir_blocks(function);
    for (const IrBlock& block : blocks) {
      if (is_number(block.name) && block.label[0] != '"') change.push_back({block.name.substr(0, 0), "v."});
    }
    if (change.empty() || blocks.empty()) continue;
    int next = 0;
    for (const std::string_view parameter : function.parameters) {
      const std::string_view name = formats::ir_parameter_name(parameter);
      if (name.empty() && parameter != "...")
        change.push_back({parameter.substr(parameter.size()), fmt::format(" %v.{}", next++)});
      if (!name.empty() && is_number(name.substr(1))) ++next;
    }
    if (blocks[0].label.empty()) change.push_back({function.body.substr(1, 0), fmt::format("\nv.{}:", next)});
    // Before LLVM 9 a numbered block had only a comment.
    constexpr std::string_view kComment = "; <label>:";
    for (size_t at = 0; (at = function.body.find(kComment, at)) != text.npos;) {
      const std::string_view line = function.body.substr(at, function.body.find('\n', at) - at);
      at += line.size();
      change.push_back(
          {line, fmt::format("v.{}:", formats::leading_number(line.substr(kComment.size())).value_or(0))});
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

Changes debug_information(std::string_view text) {
  const formats::IrModule module = read_ir(text);
  Change change;
  for (const std::string_view line : ir_top_lines(module)) {
    if (line.starts_with("!llvm.dbg.") || (line[0] == '!' && line.find(" !DI") != line.npos))
      change.push_back(removal(text, line));
  }
  for (const IrFunction& function : module.functions) {
    if (function.name.starts_with("llvm.dbg.")) change.push_back(removal(text, function.text));
  }
  return change.empty() ? Changes{} : Changes{change};
}

Changes functions(std::string_view text) {
  Changes changes;
  for (const IrFunction& function : read_ir(text).functions)
    changes.push_back({removal(text, function.text)});
  return changes;
}

// A definition becomes a declaration, which can have no linkage and nothing after its parameters.
Changes bodies(std::string_view text) {
  Changes changes;
  for (const IrFunction& function : read_ir(text).functions) {
    if (function.body.empty()) continue;
    std::string declaration = "declare";
    formats::IrTokens tokens(function.text);
    tokens.next();
    for (bool named = false;;) {
      const std::string_view group = tokens.next_group();
      const bool linkage = group == "internal" || group == "private" || group.starts_with("linkonce") ||
                           group.starts_with("weak") || group == "available_externally";
      if (!linkage) declaration.append(named || group == "*" ? "" : " ").append(group);
      if (named || group.empty()) break;
      named = group[0] == '@';
    }
    changes.push_back({{function.text, declaration}});
  }
  return changes;
}

// Once a device function is visible, it is compiled without the kernel that calls it.
Changes linkage(std::string_view text) {
  Changes changes;
  for (const IrFunction& function : read_ir(text).functions) {
    formats::IrTokens tokens(function.text);
    const std::string_view first = tokens.next();
    if (function.discardable)
      changes.push_back({{formats::spanning(first, tokens.next()), std::string(first)}});
  }
  return changes;
}

Changes globals(std::string_view text) {
  return top_lines(text, [](std::string_view line) { return line[0] == '@'; });
}

// The version stays, or the result would be invalid for a second reason.
Changes metadata(std::string_view text) {
  const std::string_view from_version = formats::slice(text, text.find("!nvvmir.version"));
  const std::vector<std::string_view> tokens = ir_tokens(formats::IrTokens(from_version).rest_of_line());
  const std::unordered_set<std::string_view> kept(tokens.begin(), tokens.end());
  return top_lines(text, [&](std::string_view line) {
    return line[0] == '!' && !kept.contains(formats::IrTokens(line).next());
  });
}

// The target stays: without it libNVVM takes the module for something else.
Changes types_and_attributes(std::string_view text) {
  return top_lines(text, [](std::string_view line) {
    return line[0] != '!' && line[0] != '@' && !line.starts_with("target");
  });
}

Changes whole_blocks(std::string_view text) {
  return in_bodies(text, [=](const std::vector<IrBlock>& blocks, Changes& changes) {
    for (const IrBlock& block : std::span(blocks).subspan(1)) {
      const std::string_view last = block.instructions.empty() ? block.label : block.instructions.back().text;
      changes.push_back({removal(text, formats::spanning(block.label, last))});
    }
  });
}

// Each block runs on into the next.
Changes branches(std::string_view text) {
  return in_bodies(text, [=](const std::vector<IrBlock>& blocks, Changes& changes) {
    for (size_t index = 1; index < blocks.size(); ++index) {
      if (blocks[index - 1].instructions.empty()) continue;
      changes.push_back(
          {removal(text, blocks[index - 1].instructions.back().text), removal(text, blocks[index].label)});
    }
  });
}

Changes instructions(std::string_view text) {
  return in_bodies(text, [=](const std::vector<IrBlock>& blocks, Changes& changes) {
    for (const IrBlock& block : blocks) {
      for (size_t index = 0; index + 1 < block.instructions.size(); ++index)
        changes.push_back({removal(text, block.instructions[index].text)});
    }
  });
}

// The optimiser deletes code that uses `undef`, and with it the failure. So a value is replaced by an earlier
// one that it was computed from, which works wherever their types agree.
Changes intermediate_values(std::string_view text) {
  constexpr size_t kLongestStandIn = 200;  // it is copied to every use
  return in_bodies(text, [=](const std::vector<IrBlock>& blocks, Changes& changes) {
    std::unordered_map<std::string_view, std::vector<std::string_view>> uses;
    for (const IrBlock& block : blocks) {
      for (const IrInstruction& instruction : block.instructions) {
        for (const std::string_view token : ir_tokens(instruction.operands)) {
          if (token[0] == '%') uses[formats::ir_name(token)].push_back(token);
        }
      }
    }
    for (const IrBlock& block : blocks) {
      for (const IrInstruction& instruction : block.instructions) {
        if (instruction.result.empty()) continue;
        std::string stand_in = "zeroinitializer";
        for (const std::string_view item : formats::ir_list(instruction.operands)) {
          const std::string_view name = formats::ir_parameter_name(item);
          if (name.empty() || name.size() > kLongestStandIn) continue;
          stand_in = name;
          break;
        }
        changes.push_back({removal(text, instruction.text)});
        for (const std::string_view use : std::exchange(uses[instruction.result], {}))
          changes.back().push_back({use, stand_in});
      }
    }
  });
}

Changes parameters(std::string_view text) {
  const formats::IrModule module = read_ir(text);
  std::unordered_map<std::string_view, std::vector<std::vector<std::string_view>>> calls;
  for (const IrFunction& function : module.functions) {
    for (const IrInstruction& instruction : formats::read_instructions(function)) {
      if (!instruction.callee.empty()) calls[instruction.callee].push_back(instruction.arguments);
    }
  }
  Changes changes;
  for (const IrFunction& function : module.functions) {
    // An intrinsic with fewer arguments crashes libNVVM for a reason of its own.
    if (function.name.starts_with("llvm.")) continue;
    const size_t first = changes.size();
    for (size_t index = 0; index < function.parameters.size(); ++index)
      changes.push_back({list_removal(function.parameters, index)});
    for (const std::vector<std::string_view>& arguments : std::exchange(calls[function.name], {})) {
      for (size_t index = 0; index < std::min(arguments.size(), function.parameters.size()); ++index)
        changes[first + index].push_back(list_removal(arguments, index));
    }
  }
  return changes;
}

std::string mend_lists(std::string text) {
  return mend_ir(without_dangling_commas(std::move(text)));
}

Changes entry_labels(std::string_view text) {
  return in_bodies(text, [=](const std::vector<IrBlock>& blocks, Changes& changes) {
    if (blocks.size() == 1 && !blocks[0].label.empty()) changes.push_back({removal(text, blocks[0].label)});
  });
}

Changes comments(std::string_view text) {
  Changes changes;
  formats::IrTokens tokens(text);
  for (std::string_view token = text; !token.empty();) {
    const std::string_view before = tokens.position();
    token = tokens.next();
    const std::string_view gap = formats::spanning(before, token.substr(0, 0));
    if (token == "{" && gap.find('\n') != gap.npos) {
      changes.push_back({{gap, " "}});
    } else if (const size_t start = gap.find(';'); start != gap.npos) {
      changes.push_back({removal(text, gap.substr(start, gap.find_last_not_of(" \t\r\n") + 1 - start))});
    }
  }
  return changes;
}

constexpr Pass kPasses[] = {
    {"line ends", byte_order_mark_and_line_ends},
    {"numbered values", numbered_values},
    {"debug information", debug_information, mend_ir},
    {"linkage", linkage},
    {"functions", functions, mend_ir},
    {"function bodies", bodies},
    {"blocks", whole_blocks, mend_ir},
    {"instructions", instructions, mend_ir},
    {"branches", branches, mend_ir},
    {"globals", globals, mend_ir},
    {"metadata", metadata, mend_ir},
    {"values", intermediate_values, mend_ir},
    {"parameters", parameters, mend_lists},
    {"declarations", types_and_attributes},
    {"comments", comments},
    {"labels", entry_labels},
    {"blank lines", blank_lines},
    {"lines", lines_of_long_text},
};

}  // namespace
}  // namespace ir

std::span<const Pass> ir_passes() {
  return ir::kPasses;
}

std::vector<std::string> ir_operations(std::string_view text) {
  std::vector<std::string> operations;
  for (const formats::IrFunction& function : formats::read_ir(text).functions) {
    for (const formats::IrInstruction& instruction : formats::read_instructions(function)) {
      if (instruction.opcode.empty() || instruction.opcode == "ret") continue;
      operations.push_back(instruction.callee.empty() ? std::string(instruction.opcode)
                                                      : fmt::format("call @{}", instruction.callee));
    }
  }
  return operations;
}

}  // namespace rollcage::reduce
