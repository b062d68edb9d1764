#include "formats/target.hpp"

#include <algorithm>

#include "formats/bytes.hpp"

namespace rollcage::formats {
namespace {

int small_number(std::string_view text) {
  return static_cast<int>(std::min<uint64_t>(leading_number(text).value_or(0), 1'000'000));
}

}  // namespace

std::string Version::text() const {
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string Architecture::text() const {
  return "sm_" + std::to_string(sm) + std::string(suffix ? 1 : 0, suffix);
}

Version parse_version(std::string_view text) {
  const size_t dot = text.find('.');
  if (dot == std::string_view::npos) return {};
  return {small_number(text), small_number(text.substr(dot + 1))};
}

Architecture parse_architecture(std::string_view text) {
  if (!text.starts_with("sm_") && !text.starts_with("compute_") && !text.starts_with("lto_")) return {};
  const bool has_suffix = text.ends_with('a') || text.ends_with('f');
  return {small_number(text.substr(text.find('_') + 1)), has_suffix ? text.back() : '\0'};
}

}  // namespace rollcage::formats
