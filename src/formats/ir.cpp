#include "formats/ir.hpp"

#include <algorithm>
#include <unordered_set>

#include "formats/bytes.hpp"
#include "formats/ir_tokens.hpp"

namespace rollcage::formats {
namespace {

class IrReader {
 public:
  explicit IrReader(std::string_view text) : tokens_(without_byte_order_mark(text)) { module_.text = text; }

  IrModule read() {
    for (std::string_view first = tokens_.next(); !first.empty(); first = tokens_.next()) {
      if (first == "define" || first == "declare") {
        read_function(first);
      } else if (first == "attributes") {
        const std::string_view group = tokens_.next();
        if (mentions(tokens_.rest_of_line(), "noinline")) noinline_groups_.insert(group);
      } else if (!tokens_.accept("=")) {
        tokens_.rest_of_line();
      } else if (first[0] == '%' && tokens_.accept("type")) {
        module_.types.emplace(ir_name(first), tokens_.rest_of_line());
      } else if (first[0] == '!') {
        module_.old_spelling |= tokens_.accept("metadata");
        module_.metadata.emplace(ir_name(first), tokens_.rest_of_line());
      } else {
        module_.globals.push_back(spanning(first, tokens_.rest_of_line()));
      }
    }
    for (const auto& [function, group] : groups_used_) {
      module_.functions[function].noinline |= noinline_groups_.contains(group);
    }
    read_version();
    mark_kernels();
    return std::move(module_);
  }

 private:
  static bool mentions(std::string_view text, std::string_view word) {
    IrTokens tokens(text);
    for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
      if (token == word) return true;
    }
    return false;
  }

  void read_function(std::string_view keyword) {
    IrFunction function;
    std::string_view group = tokens_.next_group();
    for (; !group.empty() && group[0] != '@'; group = tokens_.next_group()) {
      function.kernel |= group == "ptx_kernel";
      function.discardable |= group == "internal" || group == "private" || group.starts_with("linkonce") ||
                              group == "available_externally";
    }
    function.name = ir_name(group);
    function.parameters = ir_list(ir_inside(tokens_.next_group()));
    while (keyword == "define" ? function.body.empty() : !tokens_.at_line_end()) {
      group = tokens_.next_group();
      if (group.empty()) break;
      if (group[0] == '{') function.body = group;
      if (group[0] == '#') groups_used_.emplace_back(module_.functions.size(), group);
      function.noinline |= group == "noinline";
    }
    function.text = spanning(keyword, tokens_.position());
    module_.functions.push_back(std::move(function));
  }

  void read_version() {
    const auto nodes = ir_node_operands(module_.definition_of("!nvvmir.version"));
    if (nodes.empty()) return;
    const auto numbers = ir_node_operands(module_.definition_of(nodes[0]));
    if (numbers.size() < 2) return;
    module_.version =
        parse_version(std::string(ir_last_group(numbers[0])) + "." + std::string(ir_last_group(numbers[1])));
  }

  void mark_kernels() {
    std::unordered_set<std::string_view> kernels;
    std::unordered_set<const char*> seen;
    for (const std::string_view node : ir_node_operands(module_.definition_of("!nvvm.annotations"))) {
      const std::string_view definition = module_.definition_of(node);
      if (!seen.insert(definition.data()).second) continue;
      const auto operands = ir_node_operands(definition);
      if (std::ranges::any_of(operands, [](auto operand) { return operand.ends_with("!\"kernel\""); }))
        kernels.insert(ir_name(ir_last_group(operands[0])));
    }
    for (IrFunction& function : module_.functions) function.kernel |= kernels.contains(function.name);
  }

  IrTokens tokens_;
  IrModule module_;
  std::unordered_set<std::string_view> noinline_groups_;
  std::vector<std::pair<size_t, std::string_view>> groups_used_;
};

// The arguments are the last parentheses before any comma; the callee comes just before them.
void read_operands(IrInstruction& instruction) {
  IrTokens tokens(instruction.operands);
  std::string_view previous;
  std::string_view arguments;
  bool in_call = instruction.opcode == "call";
  for (std::string_view group = tokens.next_group(); !group.empty(); group = tokens.next_group()) {
    if (previous == "!dbg") instruction.location = group;
    if (in_call && group[0] == '(' && !previous.empty()) {
      arguments = group;
      if (previous[0] == '@') instruction.callee = ir_name(previous);
    }
    in_call &= group != "," && instruction.callee.empty();
    previous = group;
  }
  instruction.arguments = ir_list(ir_inside(arguments));
}

}  // namespace

std::string_view IrModule::definition_of(std::string_view reference) const {
  const auto entry = metadata.find(ir_name(ir_last_group(reference)));
  return entry == metadata.end() ? std::string_view() : entry->second;
}

bool looks_like_ir(std::string_view text) {
  IrTokens tokens(without_byte_order_mark(text));
  const std::string_view first = tokens.next();
  if (first == "define" || first == "declare") return text.find('@') != text.npos;
  if (first == "target") return tokens.accept("triple") || tokens.accept("datalayout");
  const bool named = first.size() > 1 && std::string_view("%@!$").find(first[0]) != first.npos;
  return (named || first == "source_filename") && tokens.accept("=");
}

bool looks_like_bitcode(std::string_view bytes) {
  const uint32_t magic = read_at<uint32_t>(bytes, 0).value_or(0);
  return magic == 0xdec04342 || magic == 0x0b17c0de || magic == 0x7f4e43ed;
}

IrModule read_ir(std::string_view text) {
  return IrReader(text).read();
}

std::vector<IrInstruction> read_instructions(const IrFunction& function) {
  std::vector<IrInstruction> instructions;
  IrTokens tokens(ir_inside(function.body));
  for (std::string_view first = tokens.next(); !first.empty(); first = tokens.next()) {
    IrInstruction& instruction = instructions.emplace_back();
    if (tokens.accept(":")) {
      instruction.result = ir_name(first);
    } else {
      const bool named = tokens.accept("=");
      if (named) instruction.result = ir_name(first);
      instruction.opcode = named ? tokens.next() : first;
      if (instruction.opcode.ends_with("tail")) instruction.opcode = tokens.next();
      instruction.operands = tokens.rest_of_line();
      read_operands(instruction);
    }
    instruction.text = spanning(first, tokens.position());
  }
  return instructions;
}

}  // namespace rollcage::formats
