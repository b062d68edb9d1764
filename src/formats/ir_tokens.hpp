#pragma once

#include <string_view>
#include <vector>

namespace rollcage::formats {

// Splits LLVM's text into views of it, passing over white space and comments. A token is a word, a string
// with its quotes, either of those behind one of "%@!#$", or one other character. The text ends at its first
// NUL; the empty token marks the end.
class IrTokens {
 public:
  explicit IrTokens(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  std::string_view next();
  std::string_view peek() const { return IrTokens(*this).next(); }
  bool accept(std::string_view token);

  // The next token, or if that opens a bracket of any kind, everything up to and with its partner.
  std::string_view next_group();
  // Groups up to the end of the line.
  std::string_view rest_of_line();
  bool at_line_end() const;
  // Of the brackets in the rest of the text, which it takes.
  bool nests_deeper_than(int limit);

  std::string_view position() const { return {at_, at_}; }

 private:
  // Whether a line ended.
  bool skip_blanks();

  const char* at_;
  const char* end_;
};

// The name in a token such as `%x` or `@"x"`.
std::string_view ir_name(std::string_view token);

// What is inside a bracketed group.
std::string_view ir_inside(std::string_view group);

// The pieces between the commas that are outside brackets.
std::vector<std::string_view> ir_list(std::string_view text);

// The last token or group of `text`, which for an operand is its value.
std::string_view ir_last_group(std::string_view text);

// The token that names a parameter, such as `%x`; empty if it has none.
std::string_view ir_parameter_name(std::string_view parameter);

// The tokens that follow `label` in a branch's operands.
std::vector<std::string_view> ir_targets(std::string_view operands);

// The operands of `!{...}` or the fields of `!DIThing(...)`.
std::vector<std::string_view> ir_node_operands(std::string_view definition);

}  // namespace rollcage::formats
