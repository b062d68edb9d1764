#include "formats/ir_tokens.hpp"

#include <algorithm>
#include <array>

#include "formats/bytes.hpp"

namespace rollcage::formats {
namespace {

constexpr auto kIrWordCharacters = [] {
  std::array<bool, 256> word{};
  for (int letter = 0; letter < 26; ++letter) word['a' + letter] = word['A' + letter] = true;
  for (const unsigned char letter : std::string_view("0123456789_$.-")) word[letter] = true;
  return word;
}();

bool in_ir_word(char letter) {
  return kIrWordCharacters[static_cast<unsigned char>(letter)];
}

bool is_sigil(char letter) {
  return letter == '%' || letter == '@' || letter == '!' || letter == '#' || letter == '$';
}

int bracket_step(std::string_view token) {
  switch (token[0]) {
    case '(':
    case '[':
    case '{':
    case '<': return 1;
    case ')':
    case ']':
    case '}':
    case '>': return -1;
    default: return 0;
  }
}

}  // namespace

bool IrTokens::skip_blanks() {
  bool line_ended = false;
  const char* at = at_;
  for (bool comment = false; at < end_ && *at; ++at) {
    if (*at == '\n' || *at == '\r') {
      line_ended = true;
      comment = false;
    } else if (*at == ';') {
      comment = true;
    } else if (!comment && *at != ' ' && *at != '\t') {
      break;
    }
  }
  at_ = at;
  return line_ended || at == end_ || !*at;
}

std::string_view IrTokens::next() {
  skip_blanks();
  const char* start = at_;
  if (start == end_ || !*start) return position();
  const char* at = start + (is_sigil(*start) ? 1 : 0);
  if (at < end_ && *at == '"') {
    for (++at; at < end_ && *at && *at != '"';) ++at;
    if (at < end_ && *at) ++at;
  } else {
    while (at < end_ && in_ir_word(*at)) ++at;
  }
  at_ = at == start ? at + 1 : at;
  return {start, static_cast<size_t>(at_ - start)};
}

bool IrTokens::accept(std::string_view token) {
  IrTokens ahead = *this;
  if (ahead.next() != token) return false;
  *this = ahead;
  return true;
}

std::string_view IrTokens::next_group() {
  const std::string_view first = next();
  if (first.empty()) return first;
  for (int64_t depth = bracket_step(first); depth > 0;) {
    const std::string_view token = next();
    if (token.empty()) break;
    depth += bracket_step(token);
  }
  return spanning(first, position());
}

bool IrTokens::at_line_end() const {
  return IrTokens(*this).skip_blanks();
}

std::string_view IrTokens::rest_of_line() {
  if (at_line_end()) return position();
  const std::string_view first = next_group();
  while (!at_line_end()) next_group();
  return spanning(first, position());
}

bool IrTokens::nests_deeper_than(int limit) {
  for (int depth = 0; depth <= limit;) {
    const std::string_view token = next();
    if (token.empty()) return false;
    depth = std::max(0, depth + bracket_step(token));
  }
  return true;
}

std::string_view ir_name(std::string_view token) {
  if (!token.empty() && is_sigil(token[0])) token.remove_prefix(1);
  return token.starts_with('"') ? ir_inside(token) : token;
}

std::string_view ir_inside(std::string_view group) {
  return group.size() < 2 ? group.substr(0, 0) : group.substr(1, group.size() - 2);
}

std::vector<std::string_view> ir_list(std::string_view text) {
  std::vector<std::string_view> pieces;
  IrTokens tokens(text);
  bool fresh = true;
  for (std::string_view group = tokens.next_group(); !group.empty(); group = tokens.next_group()) {
    if (group != ",") {
      if (fresh) pieces.push_back(group);
      pieces.back() = spanning(pieces.back(), group);
    }
    fresh = group == ",";
  }
  return pieces;
}

std::string_view ir_last_group(std::string_view text) {
  IrTokens tokens(text);
  std::string_view last;
  for (std::string_view group = tokens.next_group(); !group.empty(); group = tokens.next_group())
    last = group;
  return last;
}

std::string_view ir_parameter_name(std::string_view parameter) {
  const std::string_view last = ir_last_group(parameter);
  return last.starts_with('%') && last.data() != parameter.data() ? last : std::string_view();
}

std::vector<std::string_view> ir_targets(std::string_view operands) {
  std::vector<std::string_view> targets;
  IrTokens tokens(operands);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == "label") targets.push_back(tokens.next());
  }
  return targets;
}

std::vector<std::string_view> ir_node_operands(std::string_view definition) {
  return ir_list(ir_inside(ir_last_group(definition)));
}

}  // namespace rollcage::formats
