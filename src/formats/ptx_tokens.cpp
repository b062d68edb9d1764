#include "formats/ptx_tokens.hpp"

#include <emmintrin.h>

#include <array>
#include <bit>

#include "formats/bytes.hpp"

namespace rollcage::formats {
namespace {

enum PtxClass : uint8_t { kPtxName = 1, kPtxBlank = 2, kPtxStop = 4 };

constexpr auto kPtxClasses = [] {
  std::array<uint8_t, 256> classes{};
  for (int letter = 0; letter < 26; ++letter) classes['a' + letter] = classes['A' + letter] = kPtxName;
  for (const unsigned char letter : std::string_view("0123456789_$")) classes[letter] = kPtxName;
  for (const unsigned char letter : std::string_view(" \t\r\n\f\v")) classes[letter] = kPtxBlank;
  for (const unsigned char letter : ";{}/\"") classes[letter] = kPtxStop;  // and the NUL
  return classes;
}();

bool in_class(char letter, PtxClass wanted) {
  return kPtxClasses[static_cast<unsigned char>(letter)] & wanted;
}

// The first letter of class kPtxStop, or the end. Sixteen at a time: most of a module's text passes here.
const char* find_ptx_stop(const char* at, const char* end) {
  for (; end - at >= 16; at += 16) {
    const __m128i letters = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const auto are = [&](char stop) { return _mm_cmpeq_epi8(letters, _mm_set1_epi8(stop)); };
    const unsigned stops =
        _mm_movemask_epi8(are(';') | are('{') | are('}') | are('/') | are('"') | are('\0'));
    if (stops != 0) return at + std::countr_zero(stops);
  }
  while (at < end && !in_class(*at, kPtxStop)) ++at;
  return at;
}

}  // namespace

bool is_ptx_name_character(char letter) {
  return in_class(letter, kPtxName);
}

std::optional<uint64_t> ptx_integer(std::string_view token) {
  if (token.size() < 2 || token[0] != '0') return leading_number(token);
  if (token[1] == 'x' || token[1] == 'X') return leading_number(token.substr(2), 16);
  if (token[1] == 'b' || token[1] == 'B') return leading_number(token.substr(2), 2);
  return leading_number(token, 8);
}

uint64_t ptx_type_size(std::string_view token) {
  if (token == ".f16x2" || token == ".bf16x2") return 4;
  if (token == ".bf16") return 2;
  if (token == ".texref" || token == ".samplerref" || token == ".surfref") return 8;
  if (token.size() < 3 || token[0] != '.' || std::string_view("busf").find(token[1]) == token.npos) return 0;
  const uint64_t bits = leading_number(token.substr(2)).value_or(0);
  return bits <= 128 ? bits / 8 : 0;
}

bool PtxTokens::skip_comment() {
  const char* at = at_;
  const char second = end_ - at > 1 ? at[1] : '\0';
  if (*at == '#' || (*at == '/' && second == '/')) {
    while (at < end_ && *at && *at != '\n') ++at;
  } else if (*at == '/' && second == '*') {
    for (at += 2; at < end_ && *at; ++at) {
      if (*at == '/' && at[-1] == '*' && at - at_ > 2) break;
    }
    if (at < end_ && *at) ++at;
  } else {
    return false;
  }
  at_ = at;
  return true;
}

void PtxTokens::skip_blanks() {
  do {
    const char* at = at_;
    while (at < end_ && in_class(*at, kPtxBlank)) ++at;
    at_ = at;
  } while (at_ < end_ && (*at_ == '/' || *at_ == '#') && skip_comment());
}

// ptxas knows no escapes: a Windows path may end in a backslash.
void PtxTokens::skip_string() {
  const char* at = at_ + 1;
  while (at < end_ && *at && *at != '"') ++at;
  at_ = at < end_ && *at ? at + 1 : at;
}

std::string_view PtxTokens::next() {
  skip_blanks();
  const char* start = at_;
  if (start == end_ || !*start) return position();
  if (*start == '"') {
    skip_string();
  } else {
    const char* at = start + 1;
    if (in_class(*start, kPtxName) || *start == '.' || *start == '%') {
      while (at < end_ && in_class(*at, kPtxName)) ++at;
    }
    at_ = at;
  }
  return {start, static_cast<size_t>(at_ - start)};
}

bool PtxTokens::accept(std::string_view token) {
  skip_blanks();
  if (at_ == end_ || *at_ != token[0] || peek() != token) return false;
  at_ += token.size();
  return true;
}

char PtxTokens::skip_to_delimiter() {
  for (;;) {
    const char* const at = at_ = find_ptx_stop(at_, end_);
    if (at == end_ || !*at) return 0;
    if (*at == '"') {
      skip_string();
    } else if (*at != '/') {
      return *at_++;
    } else if (!skip_comment()) {
      ++at_;
    }
  }
}

void PtxTokens::skip_parentheses() {
  for (int64_t depth = 1; depth > 0;) {
    const std::string_view token = next();
    if (token.empty()) return;
    depth += (token == "(") - (token == ")");
  }
}

void PtxTokens::skip_block() {
  for (size_t depth = 1; depth > 0;) {
    const char delimiter = skip_to_delimiter();
    if (!delimiter) return;
    if (delimiter == '{') ++depth;
    if (delimiter == '}') --depth;
  }
}

bool PtxTokens::nests_deeper_than(int limit) {
  for (int depth = 0; depth <= limit;) {
    const char delimiter = skip_to_delimiter();
    if (!delimiter) return false;
    if (delimiter == '{') ++depth;
    if (delimiter == '}' && depth > 0) --depth;
  }
  return true;
}

// These directives have no semicolon: they run on while numbers and strings follow, or a comma.
void PtxTokens::skip_position_operands() {
  for (;;) {
    skip_blanks();
    if (at_ == end_) return;
    const bool operand = (*at_ >= '0' && *at_ <= '9') || *at_ == '"' || *at_ == '+';
    if (!operand && !accept(",")) return;
    if (next() == "function_name") next();
  }
}

std::string_view PtxTokens::next_statement() {
  const std::string_view first = next();
  if (first.empty() || in_class(first[0], kPtxStop)) return first;
  if (first == ".loc" || first == ".file") {
    skip_position_operands();
  } else if (!accept(":")) {
    for (char delimiter = 1; delimiter && delimiter != ';';) delimiter = skip_to_delimiter();
  }
  return spanning(first, position());
}

}  // namespace rollcage::formats
