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

// A repair must leave a name or a path shorter than the limit.
template <uint64_t Thresholds::*Member, uint64_t Least = 1>
Result<> assign_limit(Settings& settings, std::string_view text) {
  const auto value = parse_size(text);
  if (!value) return value.error();
  if (*value < Least) return Error{"the least is " + std::to_string(Least)};
  settings.limits.*Member = *value;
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
    {"hang-after", value, "S",
     "Report a wait that has lasted S seconds, and let it go on (default 60; 0 for never)",
     assign<&Settings::hang_after, parse_seconds>},
    {"kernel-timeout", value, "S",
     "Locate and end a kernel when one wait has lasted S seconds (default never)",
     assign<&Settings::kernel_timeout, parse_seconds>},
    {"locate-faults", flag, "", "Name the kernel and line of a fault on the device",
     assign<&Settings::locate_faults, parse_switch>},
    {"guard-memory", flag, "",
     "Give each device array pages of its own, to catch overruns and uses after a free",
     assign<&Settings::guard_memory, parse_switch>},
    {"no-repair", flag, "", "Repair neither the compilers' inputs nor the clients' defects",
     assign<&Settings::no_repair, parse_switch>},
    {"force-repair", flag, "", "Shorten long names even for compilers that can hold them",
     assign<&Settings::force_repair, parse_switch>},
    {"no-cache", flag, "", "Neither read nor write the cache of compiles",
     assign<&Settings::no_cache, parse_switch>},
    {"cache-dir", path, "DIR", "Where the cache is (default ~/.cache/rollcage)",
     assign<&Settings::cache_dir, parse_text>},
    {"cache-size", value, "SIZE", "The most that the cache may hold (default 1G)",
     assign<&Settings::cache_size, parse_size>},
    {"compile-timeout", value, "S", "End a compile after S seconds (default never)",
     assign<&Settings::compile_timeout, parse_seconds>},
    {"compile-memory", value, "SIZE", "End a compile that holds more (default most of the free memory)",
     assign<&Settings::compile_memory, parse_size>},
    {"isolate-driver-jit", flag, "",
     "Compile all of the driver's PTX in a worker, whose context takes GPU memory",
     assign<&Settings::isolate_driver_jit, parse_switch>},
    {"name-limit", value, "N", "The longest identifier that is left alone (default 16383)",
     assign_limit<&Thresholds::name, 200>},
    {"path-limit", value, "N", "The longest source path that is left alone (default 16000)",
     assign_limit<&Thresholds::path, 1000>},
    {"copy-limit", value, "SIZE", "Warn of a larger copy of one value in device code (default 1M)",
     assign_limit<&Thresholds::copy>},
    {"argument-limit", value, "N", "Refuse a noinline function's argument of more scalars (default 50000)",
     assign_limit<&Thresholds::argument>},
    {"frame-limit", value, "SIZE", "Warn of more local memory a thread (default 512K)",
     assign_limit<&Thresholds::frame>},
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
