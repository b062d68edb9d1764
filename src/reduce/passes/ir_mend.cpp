#include <algorithm>
#include <cctype>
#include <set>
#include <unordered_set>

#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"
#include "reduce/passes/ir_outline.hpp"
#include "reduce/passes/pass.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {
namespace {

using formats::ir_name;
using formats::IrInstruction;
using Names = std::unordered_set<std::string_view>;

bool is_node_number(std::string_view token) {
  return token.size() > 1 && token[0] == '!' && std::isdigit(static_cast<unsigned char>(token[1]));
}

// The type is what comes last before the name: a word or a bracketed group, and then any stars.
std::string return_from(const formats::IrFunction& function) {
  formats::IrTokens tokens(function.text);
  std::string_view type;
  for (auto group = tokens.next_group(); !group.empty() && group[0] != '@'; group = tokens.next_group()) {
    const bool continues = !type.empty() && (group == "*" || group == "addrspace" || group[0] == '(');
    type = continues ? formats::spanning(type, group) : group;
  }
  constexpr size_t kLongestType = 1000;  // it is copied to every branch that has lost its way
  if (type.size() > kLongestType) return "unreachable";
  return type == "void" ? "ret void" : "ret " + std::string(type) + " undef";
}

// One round of repairs, each of which may call for more.
class IrMender {
 public:
  explicit IrMender(std::string_view text) : text_(text), module_(formats::read_ir(text)) {
    const std::vector<std::string_view> lines = ir_top_lines(module_);
    for (const formats::IrFunction& function : module_.functions) globals_.insert(function.name);
    for (const std::string_view line : lines) {
      const std::string_view first = formats::IrTokens(line).next();
      if (first.starts_with('@')) globals_.insert(ir_name(first));
      if (is_node_number(first)) nodes_.insert(first);
    }
    for (const std::string_view line : lines) mend_top_line(line);
    for (const formats::IrFunction& function : module_.functions) mend_function(function);
  }

  Change edits;

 private:
  bool is_lost_global(std::string_view token) const {
    return token[0] == '@' && !globals_.contains(ir_name(token));
  }
  bool is_lost_node(std::string_view token) const { return is_node_number(token) && !nodes_.contains(token); }

  void mend_top_line(std::string_view line) {
    const std::vector<std::string_view> tokens = ir_tokens(line);
    if (std::ranges::any_of(tokens, [this](auto token) { return is_lost_global(token); }))
      return edits.push_back(removal(text_, line));
    if (line[0] != '!') return drop_lost_attachments(tokens);
    for (size_t index = 2; index + 1 < tokens.size(); ++index) {
      if (!is_lost_node(tokens[index])) continue;
      const size_t first = index - (tokens[index - 1] == "metadata");
      if (tokens[first - 1] == ":") {
        edits.push_back({tokens[index], "null"});
      } else if (tokens[first - 1] == ",") {
        edits.push_back({formats::spanning(tokens[first - 1], tokens[index]), ""});
      } else {
        // The next item's comma goes too, so that item waits for the next round.
        const bool more = tokens[index + 1] == ",";
        return edits.push_back({formats::spanning(tokens[first], tokens[index + more]), ""});
      }
    }
  }

  void drop_lost_attachments(const std::vector<std::string_view>& tokens) {
    for (size_t index = 3; index < tokens.size(); ++index) {
      if (!is_lost_node(tokens[index]) || tokens[index - 1][0] != '!') continue;
      const std::string_view before = tokens[index - (tokens[index - 2] == "," ? 3 : 2)];
      edits.push_back({formats::spanning(before.substr(before.size()), tokens[index]), ""});
    }
  }

  void mend_function(const formats::IrFunction& function) {
    drop_lost_attachments(ir_tokens(function.text.substr(0, function.text.size() - function.body.size())));
    const std::vector<IrBlock> blocks = ir_blocks(function);
    return_ = return_from(function);
    locals_ = Names();  // clear() would take as long as the largest function so far
    edges_.clear();
    for (const std::string_view parameter : function.parameters)
      locals_.insert(ir_name(formats::ir_parameter_name(parameter)));
    for (const IrBlock& block : blocks) {
      locals_.insert(block.name);
      for (const IrInstruction& instruction : block.instructions) {
        locals_.insert(instruction.result);
        for (const std::string_view target : formats::ir_targets(instruction.operands))
          edges_.emplace(block.name, ir_name(target));
      }
    }
    for (const IrBlock& block : blocks) {
      bool leading = true;
      for (const IrInstruction& instruction : block.instructions) {
        leading &= instruction.opcode == "phi";
        const bool rewritten =
            instruction.opcode == "phi" ? mend_phi(instruction, block, leading) : mend_branch(instruction);
        if (!rewritten) mend_operands(instruction);
      }
    }
  }

  // Numbers are left alone, since values and blocks can have them without saying so.
  bool is_lost_local(std::string_view token) const {
    if (token[0] != '%' || formats::leading_number(token.substr(1))) return false;
    return !locals_.contains(ir_name(token)) && !module_.types.contains(ir_name(token));
  }

  bool mend_branch(const IrInstruction& instruction) {
    std::vector<std::string_view> targets = formats::ir_targets(instruction.operands);
    if (std::erase_if(targets, [this](auto target) { return target.empty() || is_lost_local(target); }) == 0)
      return false;
    edits.push_back({instruction.text, targets.empty() ? return_ : "br label " + std::string(targets[0])});
    return true;
  }

  bool mend_phi(const IrInstruction& phi, const IrBlock& block, bool leading) {
    std::vector<std::string> kept;
    std::vector<std::string_view> entries;
    for (const std::string_view item : formats::ir_list(phi.operands)) {
      const std::string_view entry = formats::ir_last_group(item);
      if (!entry.starts_with('[')) continue;
      entries.push_back(entry);
      const std::string_view from = ir_name(formats::ir_last_group(formats::ir_inside(entry)));
      if (edges_.contains({from, block.name}) || formats::leading_number(from)) kept.emplace_back(entry);
    }
    if (!leading || kept.empty()) {
      edits.push_back(removal(text_, phi.text));
    } else if (kept.size() < entries.size()) {
      edits.push_back({formats::spanning(entries.front(), entries.back()), support::join(kept, ", ")});
    } else {
      return false;
    }
    return true;
  }

  void mend_operands(const IrInstruction& instruction) {
    if (!instruction.callee.empty() && !globals_.contains(instruction.callee))
      return edits.push_back(removal(text_, instruction.text));
    const std::vector<std::string_view> tokens = ir_tokens(instruction.text);
    drop_lost_attachments(tokens);
    for (const std::string_view token : tokens) {
      if (is_lost_local(token) || is_lost_global(token)) edits.push_back({token, "undef"});
    }
  }

  std::string_view text_;
  formats::IrModule module_;
  Names globals_;
  Names nodes_;
  Names locals_;
  std::string return_;
  std::set<std::pair<std::string_view, std::string_view>> edges_;
};

}  // namespace

std::string mend_ir(std::string text) {
  constexpr int kMostRounds = 64;
  for (int round = 0; round < kMostRounds; ++round) {
    Change edits = IrMender(text).edits;
    if (edits.empty()) break;
    text = formats::apply_edits(text, std::move(edits));
  }
  return text;
}

}  // namespace rollcage::reduce
