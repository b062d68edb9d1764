#include "settings/values.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <optional>
#include <string>

namespace rollcage::settings {
namespace {

support::Error expected(std::string_view what, std::string_view text) {
  return {fmt::format("expected {}, not '{}'", what, text)};
}

std::string folded(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) {
    if (letter != ' ') result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

// Removes the number that starts `text`.
template <class Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !(number >= 0)) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

}  // namespace

support::Result<bool> parse_switch(std::string_view text) {
  const std::string word = folded(text);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  return expected("true or false", text);
}

support::Result<int> parse_exit_code(std::string_view text) {
  std::string_view rest = text;
  const auto code = take_number<int>(rest);
  if (!code || !rest.empty() || *code > 255) return expected("an exit status from 0 to 255", text);
  return *code;
}

support::Result<double> parse_seconds(std::string_view text) {
  std::string_view rest = text;
  const auto seconds = take_number<double>(rest);
  if (!seconds || *seconds > 1e9 || !(rest.empty() || rest == "s")) {
    return expected("a number of seconds, such as 2.5", text);
  }
  return *seconds;
}

support::Result<uint64_t> parse_size(std::string_view text) {
  std::string_view rest = text;
  const auto number = take_number<double>(rest);
  std::string unit = folded(rest);
  double scale = 1;
  if (const size_t power = std::string_view("kmgt").find(unit[0]); power != std::string_view::npos) {
    scale = static_cast<double>(uint64_t{1024} << (10 * power));
    unit.erase(0, unit.ends_with("ib") ? 2 : 1);
  }
  if (!number || *number * scale > 1e18 || !(unit.empty() || unit == "b")) {
    return expected("a size, such as 512M or 8G", text);
  }
  return static_cast<uint64_t>(*number * scale);
}

}  // namespace rollcage::settings
