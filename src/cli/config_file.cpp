#include "cli/config_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "settings/settings.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

using settings::Option;
using support::Error;
using support::Result;

constexpr int kConfigFormat = 1;

// A file above the working folder counts only if it is the user's or root's: anyone can leave one in /tmp.
std::filesystem::path find_config_file() {
  std::error_code ignored;
  const std::filesystem::path start = std::filesystem::current_path(ignored);
  for (std::filesystem::path folder = start; !folder.empty(); folder = folder.parent_path()) {
    std::filesystem::path file = folder / "rollcage.toml";
    struct stat status {};
    if (stat(file.c_str(), &status) == 0 &&
        (folder == start || status.st_uid == geteuid() || status.st_uid == 0)) {
      return file;
    }
    if (folder == folder.root_path()) break;
  }
  return {};
}

Result<std::string> as_variable(const toml::node& node, const Option& option) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* truth = node.as_boolean(); truth && option.form == Option::Form::flag) {
    return std::string(truth->get() ? "true" : "false");
  }
  if (option.form == Option::Form::value || option.form == Option::Form::flag) {
    if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  }
  if (const auto* array = node.as_array(); array && option.form == Option::Form::list) {
    std::vector<std::string> items;
    for (const toml::node& item : *array) {
      if (!item.is_string()) return Error{"expected a list of strings"};
      items.push_back(item.as_string()->get());
    }
    return support::join(items, ",");
  }
  return Error{option.form == Option::Form::flag ? "expected true or false"
                                                 : "the value is of the wrong type"};
}

}  // namespace

Result<std::map<std::string, std::string>> read_config_file() {
  std::map<std::string, std::string> values;
  const std::filesystem::path path = find_config_file();
  if (path.empty()) return values;
  auto text = support::read_file(path);
  if (!text) return text.error();
  text->erase(text->find_last_not_of('\0') + 1);
  const auto failure = [&](const toml::source_region& where, std::string_view what) {
    return Error{fmt::format("{}:{}: {}", path.native(), where.begin.line, what)};
  };

  const toml::parse_result parsed = toml::parse(*text);
  if (!parsed) return failure(parsed.error().source(), parsed.error().description());
  if (const toml::node* format = parsed.table().get("format");
      format && format->value_or(0) != kConfigFormat) {
    return failure(format->source(),
                   fmt::format("this version of Rollcage reads format {} only", kConfigFormat));
  }
  for (const auto& [key, node] : parsed.table()) {
    std::string name(std::string_view{key});
    std::ranges::replace(name, '_', '-');
    if (name == "format") continue;
    const auto option = std::ranges::find(settings::options(), name, &Option::name);
    if (option == settings::options().end()) {
      return failure(node.source(), fmt::format("there is no option '{}'; see rollcage run --help", name));
    }
    auto value = as_variable(node, *option);
    settings::Settings trial;
    const Result<> applied = value ? option->apply(trial, *value) : value.error();
    if (!applied) return failure(node.source(), name + ": " + applied.error().message);
    if (option->form == Option::Form::path) *value = path.parent_path() / *value;
    if (!values.emplace(name, *value).second) return failure(node.source(), name + " is given twice");
  }
  return values;
}

}  // namespace rollcage::cli
