#include "findings/finding.hpp"

namespace rollcage::findings {

std::string_view name(Severity severity) {
  switch (severity) {
    case Severity::error: return "error";
    case Severity::warning: return "warning";
    case Severity::repair: return "repair";
  }
  return {};
}

const Frame* Site::headline() const {
  for (const auto* frames : {&python, &native}) {
    for (const Frame& frame : *frames) {
      if (frame.user) return &frame;
    }
    if (!frames->empty()) return &frames->front();
  }
  return nullptr;
}

Finding::Finding(const Rule& entry, std::string text)
    : rule(entry.id), severity(entry.severity), message(std::move(text)), help(entry.help) {}

Finding& Finding::add(std::string label, std::string text, uint64_t site) {
  details.push_back({std::move(label), std::move(text), {site}});
  return *this;
}

}  // namespace rollcage::findings
