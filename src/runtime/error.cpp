#include <fmt/core.h>

#include "findings/catalogue/library.hpp"
#include "findings/text.hpp"
#include "runtime/access.hpp"
#include "support/text.hpp"

namespace rollcage::runtime {

struct Error::Finding {
  std::string rule;
  std::string message;
  std::string help;
  int driver_code;
  std::vector<std::pair<std::string, std::string>> details;
};

Error::Error(const std::string& text, std::shared_ptr<const Finding> finding)
    : std::runtime_error(text), finding_(std::move(finding)) {}

Error::~Error() = default;

std::string_view Error::rule() const noexcept {
  return finding_->rule;
}

std::string_view Error::message() const noexcept {
  return finding_->message;
}

std::string_view Error::help() const noexcept {
  return finding_->help;
}

const std::vector<std::pair<std::string, std::string>>& Error::details() const noexcept {
  return finding_->details;
}

int Error::driver_code() const noexcept {
  return finding_->driver_code;
}

namespace detail {

Error Access::error(const findings::Finding& finding, int driver_code, std::string_view incident) {
  Error::Finding carried{finding.rule, finding.message, finding.help, driver_code};
  for (const findings::Detail& detail : finding.details)
    carried.details.emplace_back(detail.label, detail.text);
  if (!incident.empty()) carried.details.emplace_back("incident", incident);
  std::string text = findings::to_text(finding, incident);
  text.pop_back();  // the last newline
  return {text, std::make_shared<const Error::Finding>(std::move(carried))};
}

void fail(findings::Finding finding, int driver_code, std::string_view incident) {
  finding.severity = findings::Severity::error;
  throw Access::error(finding, driver_code, incident);
}

size_t total_size(size_t count, size_t element_size) {
  size_t size = 0;
  if (!__builtin_mul_overflow(count, element_size, &size) && size <= kLargestSize) return size;
  fail({findings::kSizeOverflow,
        fmt::format("{} elements of {} bytes are more than can be addressed", support::with_commas(count),
                    support::with_commas(element_size))});
}

std::string in_quotes(std::string_view text) {
  return "'" + support::printable(support::abbreviated(text)) + "'";
}

}  // namespace detail
}  // namespace rollcage::runtime
