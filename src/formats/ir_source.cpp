#include "formats/ir_source.hpp"

#include "formats/ir_tokens.hpp"

namespace rollcage::formats {

std::optional<IrSourceLine> IrSourceLines::of(std::string_view location) {
  const Node* scope = &node(module_->definition_of(location));
  const std::string_view line = scope->line;
  // Bounded, because scopes in a damaged module can form a ring.
  for (int depth = 0; depth < 64 && !line.empty(); ++depth, scope = &node(scope->scope)) {
    const std::string_view filename = node(scope->file).filename;
    if (!filename.empty()) return IrSourceLine{ir_name(filename), line};
  }
  return std::nullopt;
}

const IrSourceLines::Node& IrSourceLines::node(std::string_view definition) {
  const auto [entry, added] = nodes_.try_emplace(definition.data());
  Node& fields = entry->second;
  if (!added) return fields;
  for (const std::string_view operand : ir_node_operands(definition)) {
    const std::string_view name = IrTokens(operand).next();
    const std::string_view value = ir_last_group(operand);
    if (name == "line") fields.line = value;
    if (name == "filename") fields.filename = value;
    if (name == "file") fields.file = module_->definition_of(value);
    if (name == "scope") fields.scope = module_->definition_of(value);
  }
  return fields;
}

}  // namespace rollcage::formats
