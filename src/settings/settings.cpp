#include "settings/settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "findings/catalogue.hpp"
#include "settings/values.hpp"
#include "support/text.hpp"

namespace rollcage::settings {
namespace {

using support::Error;
using support::Result;

Result<std::string> parse_text(std::string_view text) {
  if (text.empty()) return Error{"the value is empty"};
  return std::string(text);
}

Result<std::vector<std::string>> parse_rules(std::string_view text) {
  std::vector<std::string> rules;
  for (const std::string_view piece : support::split(text, ',')) {
    for (const std::string_view id : support::split(piece, ' ')) {
      if (!findings::find_rule(id)) {
        return Error{"there is no rule '" + std::string(id) + "'; `rollcage explain` lists them"};
      }
      rules.emplace_back(id);
    }
  }
  return rules;
}

template <auto Member, auto Parse>
Result<> assign(Settings& settings, std::string_view text) {
  auto value = Parse(text);
  if (!value) return value.error();
  settings.*Member = std::move(*value);
  return {};
}

using enum Option::Form;

constexpr Option kOptions[] = {
    {"out", path, "DIR", "Where incidents go (default ./rollcage-reports, made at the first one)",
     assign<&Settings::out, parse_text>},
    {"error-exitcode", value, "N", "Exit with N if there was an error finding",
     assign<&Settings::error_exitcode, parse_exit_code>},
    {"strict", flag, "", "Turn on the checks that guess, and let warnings refuse the call",
     assign<&Settings::strict, parse_switch>},
    {"suppress", list, "RULE", "Neither report this rule nor refuse a call for it; may be repeated",
     assign<&Settings::suppress, parse_rules>},
};

}  // namespace

bool Settings::suppresses(std::string_view rule) const {
  return std::find(suppress.begin(), suppress.end(), rule) != suppress.end();
}

std::string Option::variable() const {
  std::string result = "ROLLCAGE_";
  for (const char letter : name) result += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return result;
}

std::span<const Option> options() {
  return kOptions;
}

Result<Settings> from_environment() {
  Settings settings;
  for (const Option& option : options()) {
    const char* text = std::getenv(option.variable().c_str());
    if (!text || !*text) continue;
    const Result<> applied = option.apply(settings, text);
    if (!applied) return Error{option.variable() + ": " + applied.error().message};
  }
  return settings;
}

}  // namespace rollcage::settings
