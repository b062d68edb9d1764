#include "diagnose/client_aborts.hpp"

#include <algorithm>
#include <set>

#include "findings/catalogue/clients.hpp"

namespace rollcage::diagnose {
namespace {

findings::Finding dropped_block(const std::vector<recorder::RecordedCall>& calls,
                                const recorder::RecordedCall& drop) {
  findings::Finding finding(
      findings::kPyCudaPool,
      "PyCUDA aborted: a block of a DeviceMemoryPool was dropped while its thread had no current context");
  finding.severity = findings::Severity::error;
  const auto left = std::find_if(calls.rbegin(), calls.rend(), [&](const recorder::RecordedCall& call) {
    return call.thread == drop.thread && call.has(recorder::Trait::leaves_context);
  });
  if (left == calls.rend()) {
    finding.add("context", "no call of this thread had made one current");
  } else {
    finding.add("context", "popped by " + std::string(left->name), left->record.site);
  }
  finding.help += "; without --no-repair, Rollcage repairs this";
  return finding;
}

}  // namespace

std::optional<findings::Finding> explain_abort(const recorder::Reader& recording) {
  const std::vector<recorder::RecordedCall> calls = recording.calls();
  // A mark counts only if its thread did nothing after it.
  std::set<int> went_on;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (call->role == recorder::Role::query || !went_on.insert(call->thread).second) continue;
    const bool drops_block = call->has(recorder::Trait::pycuda_drops_block);
    if (!drops_block && !call->has(recorder::Trait::pycuda_drops_stack)) continue;
    findings::Finding finding =
        drops_block
            ? dropped_block(calls, *call)
            : findings::Finding(findings::kPyCudaContextStack,
                                "PyCUDA aborted: a thread ended while a context that was made current here "
                                "was still on its context stack");
    finding.at.id = call->record.site;
    finding.outcome = "the process was killed by SIGABRT";
    return finding;
  }
  return std::nullopt;
}

}  // namespace rollcage::diagnose
