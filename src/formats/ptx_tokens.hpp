#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rollcage::formats {

// Letters, digits, '_' and '$'.
bool is_ptx_name_character(char letter);

// Decimal, hexadecimal, octal or binary.
std::optional<uint64_t> ptx_integer(std::string_view token);

// The bytes of ".u64" and the like; 0 for a token that is no type.
uint64_t ptx_type_size(std::string_view token);

// Splits PTX into views of its text, passing over white space and comments. A token is a name or number, a
// word with its leading '.' or '%' ("ld.param.u64" is three), a string with its quotes, or one other
// character. The text ends at its first NUL; the empty token marks the end.
class PtxTokens {
 public:
  explicit PtxTokens(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  std::string_view next();
  std::string_view peek() const { return PtxTokens(*this).next(); }
  // Takes the next token if it is `token`.
  bool accept(std::string_view token);

  // Within a function's body: "{", "}", a label with its colon, a .loc or .file directive, or anything else
  // up to and with its semicolon.
  std::string_view next_statement();

  // Passes the brace that closes one just taken.
  void skip_block();
  // The same for a parenthesis.
  void skip_parentheses();
  // Of the braces in the rest of the text, which it takes.
  bool nests_deeper_than(int limit);

  // The empty view at the end of what has been taken.
  std::string_view position() const { return {at_, at_}; }

 private:
  void skip_blanks();
  bool skip_comment();
  void skip_string();
  void skip_position_operands();
  // Passes the next of ";{}" that is outside comments and strings, and returns it; 0 at the end.
  char skip_to_delimiter();

  const char* at_;
  const char* end_;
};

}  // namespace rollcage::formats
