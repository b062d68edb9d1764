#include <fmt/core.h>

#include "cli/commands.hpp"
#include "findings/catalogue.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

std::string wrapped(std::string_view text) {
  constexpr size_t kWidth = 100;
  std::string result;
  size_t column = 0;
  for (const std::string_view word : support::split(text, ' ')) {
    if (column > 0) {
      const bool fits = column + 1 + word.size() <= kWidth;
      result += fits ? ' ' : '\n';
      column = fits ? column + 1 : 0;
    }
    result += word;
    column += word.size();
  }
  return result;
}

void print_long_form(const findings::Rule& rule) {
  fmt::print("{}\n\n{}\n", wrapped(rule.explanation), wrapped(fmt::format("What to do: {}.", rule.help)));
}

}  // namespace

int explain(const std::string& id) {
  if (id.empty()) {
    for (const findings::Subject& subject : findings::catalogue()) {
      fmt::print("{}\n", subject.title);
      for (const findings::Rule* rule : subject.rules) {
        fmt::print("  {:<30}{:<9}{}\n", rule->id, name(rule->severity), rule->summary);
      }
    }
    return 0;
  }
  const findings::Rule* rule = findings::find_rule(id);
  if (!rule) return unusable({"there is no rule '" + id + "'; `rollcage explain` lists them"});
  fmt::print("{}[{}]: {}\n\n", name(rule->severity), rule->id, rule->summary);
  print_long_form(*rule);
  return 0;
}

int explain_as_markdown() {
  fmt::print(
      "# Rules\n\n`rollcage explain --markdown` writes this page from the catalogue in "
      "`src/findings/catalogue`.\n");
  for (const findings::Subject& subject : findings::catalogue()) {
    fmt::print("\n## {}\n", subject.title);
    for (const findings::Rule* rule : subject.rules) {
      fmt::print("\n### {}\n\n**{}**: {}.\n\n", rule->id, name(rule->severity), rule->summary);
      print_long_form(*rule);
    }
  }
  return 0;
}

}  // namespace rollcage::cli
