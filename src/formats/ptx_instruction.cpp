#include "formats/ptx_instruction.hpp"

#include <utility>

#include "formats/bytes.hpp"

namespace rollcage::formats {

bool PtxInstruction::branches() const {
  return opcode == "bra" || opcode == "brx" || opcode == "ret" || opcode == "exit" || opcode == "trap";
}

bool PtxInstruction::read(std::string_view statement) {
  if (statement[0] == '.' || !statement.ends_with(';')) return false;
  PtxTokens tokens(statement);
  guard = {};
  if (tokens.accept("@")) {
    guard.negated = tokens.accept("!");
    guard.predicate = tokens.next();
  }
  opcode = tokens.next();
  modifiers.clear();
  operands.clear();
  std::string_view token = tokens.next();
  for (; token.starts_with('.'); token = tokens.next()) {
    modifiers.push_back(token);
    while (tokens.accept(":") && tokens.accept(":")) tokens.next();
  }
  int depth = 0;
  for (bool fresh = true; !token.empty() && token != ";"; token = tokens.next()) {
    if (token == "{" || token == "[" || token == "(") ++depth;
    if (token == "}" || token == "]" || token == ")") --depth;
    if (token == "," && depth == 0) {
      fresh = true;
    } else if (std::exchange(fresh, false)) {
      operands.push_back(token);
    } else {
      operands.back() = spanning(operands.back(), token);
    }
  }
  return true;
}

}  // namespace rollcage::formats
