#include "findings/text.hpp"

#include <fmt/core.h>

#include "support/colour.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::findings {
namespace {

void append_row(std::string& out, std::string_view label, std::string_view text) {
  for (const std::string_view line : support::split(text, '\n')) {
    out += fmt::format("  {:<10} {}\n", support::printable(label), support::printable(line));
    label = {};
  }
}

}  // namespace

std::string describe(const Frame& frame) {
  const std::string function = support::abbreviated(frame.function);
  if (frame.file.empty()) {
    const std::string address = fmt::format("{}+{:#x}", support::file_name(frame.module), frame.offset);
    return function.empty() ? address : fmt::format("{} ({})", function, address);
  }
  return fmt::format("{}:{}{}{}", support::abbreviated(support::shown_path(frame.file), 400), frame.line,
                     function.empty() ? "" : " in ", function);
}

std::string describe(const Detail& detail) {
  const Frame* frame = detail.site.headline();
  return frame ? detail.text + " at " + describe(*frame) : detail.text;
}

std::string headline(const Finding& finding) {
  return support::printable(
      fmt::format("rollcage: {}[{}]: {}", name(finding.severity), finding.rule, finding.message));
}

std::string to_text(const Finding& finding, std::string_view incident) {
  std::string out = headline(finding) + "\n";
  if (const Frame* frame = finding.at.headline()) append_row(out, "at", support::printable(describe(*frame)));
  for (const Detail& detail : finding.details) append_row(out, detail.label, describe(detail));
  append_row(out, "outcome", finding.outcome);
  append_row(out, "help", fmt::format("{} (rollcage explain {})", finding.help, finding.rule));
  append_row(out, "incident", support::shown_path(incident));
  return out;
}

std::string for_stream(int descriptor, const Finding& finding, std::string_view incident) {
  using support::Colour;
  std::string plain = to_text(finding, incident);
  if (!support::shows_colour(descriptor)) return plain;
  const Colour colour = finding.severity == Severity::error     ? Colour::red
                        : finding.severity == Severity::warning ? Colour::yellow
                                                                : Colour::green;
  constexpr size_t kLabelEnd = 12;
  std::string out;
  for (const std::string_view line : support::split(plain, '\n')) {
    const size_t end = std::min(line.size(), out.empty() ? line.find("]:") + 2 : kLabelEnd);
    out +=
        support::painted(line.substr(0, end), out.empty() ? colour : Colour::blue).append(line.substr(end)) +
        "\n";
  }
  return out;
}

}  // namespace rollcage::findings
