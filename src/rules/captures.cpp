#include "rules/captures.hpp"

#include <fmt/core.h>

#include "findings/catalogue/progress.hpp"

namespace rollcage::rules {

bool may_be_captured(const CallFacts& call, const World& world) {
  if (world.tracker.captures.holds(call.stream)) return true;
  return call.drivers_stream > reinterpret_cast<uint64_t>(CU_STREAM_LEGACY) &&
         world.queries.is_capturing(call.drivers_stream);
}

void add_disturbance(Finding& finding, const tracker::Capture& capture) {
  const auto& cause = capture.disturbance;
  if (cause && !cause->error.empty()) {
    finding.add(
        "broken by",
        fmt::format("{} on thread {}, which returned {},", cause->moment.call, cause->thread, cause->error),
        cause->moment.site);
  } else if (cause) {
    finding.add("perhaps by", fmt::format("{} on thread {},", cause->moment.call, cause->thread),
                cause->moment.site);
  }
  finding.add("capture", fmt::format("begun by {}", capture.begun.call), capture.begun.site);
}

Finding invalidated_capture(std::string_view call, const tracker::Capture& capture) {
  const auto& cause = capture.disturbance;
  Finding finding(findings::kCaptureInvalidated,
                  fmt::format("{} found its capture broken by {}", call,
                              cause && !cause->error.empty() ? cause->moment.call : "an earlier call"));
  add_disturbance(finding, capture);
  return finding;
}

}  // namespace rollcage::rules
