#include "diagnose/callbacks.hpp"

#include <fmt/core.h>

#include "support/process.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::diagnose {

std::vector<RunningCallback> running_callbacks(const recorder::Reader& recording, int pid) {
  const recorder::AddressRange runtime = recording.python_runtime();
  std::vector<RunningCallback> running;
  for (const recorder::RecordedCall& call : recording.callbacks_in_flight()) {
    const auto word = pid && runtime.size ? support::awaited_futex(pid, call.thread) : std::nullopt;
    running.push_back({call, word && *word - runtime.start < runtime.size});
  }
  return running;
}

void add_callback(findings::Finding& finding, const recorder::Reader& recording,
                  const RunningCallback& callback) {
  const recorder::RecordedCall& call = callback.call;
  finding.add(
      "callback",
      fmt::format("a {} has run for {} on thread {}; it was given to the driver", call.name,
                  support::describe_duration(support::seconds_between(call.record.started, support::ticks())),
                  call.thread),
      call.record.site);
  if (!callback.awaits_gil) return;
  for (const recorder::RecordedCall& holder : recording.calls_in_flight()) {
    if (!holder.record.holds_gil) continue;
    finding.add("deadlock", fmt::format("it needs the GIL, which thread {} holds while it waits in {}",
                                        holder.thread, holder.name));
    finding.help = "release the GIL around that call, or keep Python out of the callback";
    return;
  }
  finding.add("", "it is waiting for the GIL");
}

}  // namespace rollcage::diagnose
