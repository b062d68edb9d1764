#include "diagnose/progress.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/unfinished.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::diagnose {
namespace {

using recorder::RecordedCall;

// Whether the call cannot return before the launch has finished.
bool waits_for(const RecordedCall& stuck, const RecordedCall& launch, const recorder::Reader& recording) {
  const recorder::CallRecord* order = &stuck.record;
  std::vector<RecordedCall> calls;
  if (stuck.record.event && stuck.role != recorder::Role::mark) {
    calls = recording.calls();
    const auto mark = std::find_if(calls.rbegin(), calls.rend(), [&](const RecordedCall& call) {
      return call.role == recorder::Role::mark && call.record.event == stuck.record.event &&
             call.record.started < stuck.last_tick();
    });
    if (mark == calls.rend()) return false;
    order = &mark->record;
  }
  if (launch.record.started >= std::max(order->started, order->ended)) return false;
  if (stuck.role == recorder::Role::plain) return stuck.has(recorder::Trait::releases);
  return order->context == launch.record.context &&
         (order->stream == 0 || order->stream == launch.record.stream);
}

}  // namespace

void Progress::look(const recorder::Reader& recording, const ReadWord& read, int pid) {
  callbacks_ = running_callbacks(recording, pid);
  auto running = running_launches(recording, read);
  doubt_ = running ? "" : running.error().message;
  if (!running) return;
  running_ = std::move(*running);
  seen_ = support::ticks();
  std::map<uint64_t, uint64_t> still;
  for (const RecordedCall& launch : running_.launches)
    still.insert(*first_seen_.try_emplace(launch.record.started, seen_).first);
  first_seen_ = std::move(still);
}

std::vector<const RunningCallback*> Progress::long_callbacks(double seconds) const {
  std::vector<const RunningCallback*> found;
  for (const RunningCallback& callback : callbacks_) {
    if (support::seconds_between(callback.call.record.started, support::ticks()) >= seconds / 3)
      found.push_back(&callback);
  }
  return found;
}

std::vector<const RecordedCall*> Progress::awaited_launches(const recorder::Reader& recording,
                                                            const RecordedCall& stuck, double seconds) const {
  std::vector<const RecordedCall*> awaited;
  for (const RecordedCall& launch : running_.launches) {
    const bool lasts = support::seconds_between(first_seen_.at(launch.record.started), seen_) >= seconds / 3;
    if (doubt_.empty() && lasts && waits_for(stuck, launch, recording)) awaited.push_back(&launch);
  }
  return awaited;
}

const RunningCallback* Progress::awaited_callback(const recorder::Reader& recording,
                                                  const RecordedCall& stuck, double seconds) const {
  const auto callbacks = long_callbacks(seconds);
  const auto found = std::ranges::find_if(callbacks, [&](const RunningCallback* callback) {
    RecordedCall queued = callback->call;
    queued.record.started = queued.record.arguments[recorder::kQueuedAt];
    if (!queued.has(recorder::Trait::of_graph))
      return queued.record.stream && waits_for(stuck, queued, recording);
    // It does not say which launch it belongs to, so the call must wait for every graph that may be running.
    std::vector<RecordedCall> graphs =
        doubt_.empty() ? running_.launches : unfinished_launches(recording.calls());
    std::erase_if(graphs, [](const RecordedCall& launch) { return !launch.kernel.empty(); });
    return !graphs.empty() && std::ranges::all_of(graphs, [&](const RecordedCall& graph) {
      return waits_for(stuck, graph, recording);
    });
  });
  return found == callbacks.end() ? nullptr : *found;
}

// A stream can be behind another's callback through an event.
bool Progress::may_wait_for_callback(const recorder::Reader& recording, const RecordedCall& stuck,
                                     double seconds) const {
  const bool is_wait = stuck.role == recorder::Role::wait || stuck.role == recorder::Role::poll;
  return is_wait ? !long_callbacks(seconds).empty() : awaited_callback(recording, stuck, seconds) != nullptr;
}

bool Progress::is_held_by_callback(const recorder::Reader& recording, const RecordedCall& stuck,
                                   double seconds) const {
  return awaited_callback(recording, stuck, seconds) &&
         std::ranges::all_of(awaited_launches(recording, stuck, seconds),
                             [](const RecordedCall* launch) { return launch->kernel.empty(); });
}

support::Result<> Progress::add_to(findings::Finding& finding, const recorder::Reader& recording,
                                   const RecordedCall& stuck, double seconds) const {
  const RunningCallback* callback = awaited_callback(recording, stuck, seconds);
  const auto callbacks = long_callbacks(seconds);
  if (callbacks.empty() && !doubt_.empty()) return support::Error{doubt_};
  if (callbacks.empty() && running_.launches.empty())
    return support::Error{"no launch that is on record is running"};
  for (const RunningCallback* one : callbacks) add_callback(finding, recording, *one);
  if (callbacks.size() == 1 && is_held_by_callback(recording, stuck, seconds)) {
    finding.culprit = {.at = {callback->call.record.site}, .launched = callback->call.record.started};
    if (!callback->awaits_gil)
      finding.help = "see what that function is waiting for; it must not wait for the GPU";
  }
  if (!doubt_.empty()) {
    const std::vector<RecordedCall> unfinished = unfinished_launches(recording.calls());
    if (!unfinished.empty()) add_launches(finding, "unfinished", recording, unfinished);
  }
  if (!doubt_.empty() || running_.launches.empty()) return {};
  const std::vector<const RecordedCall*> awaited = awaited_launches(recording, stuck, seconds);
  if (awaited.size() == 1 && !callback && !running_.unrecorded && !awaited[0]->kernel.empty()) {
    const RecordedCall& culprit = *awaited[0];
    finding.culprit = {.at = {culprit.record.site},
                       .kernel = support::shown_name(culprit.kernel),
                       .launched = culprit.record.started};
    std::vector<RecordedCall> others = running_.launches;
    others.erase(others.begin() + (&culprit - running_.launches.data()));
    add_launches(finding, "running", recording, {&culprit, 1});
    if (!others.empty()) add_launches(finding, "beside it", recording, others);
  } else {
    add_launches(finding, "running", recording, running_.launches);
  }
  if (running_.queued > 0)
    finding.add("queued", support::with_commas(running_.queued) + " more, not yet begun");
  return {};
}

void Progress::add_last_seen(findings::Finding& finding, const recorder::Reader& recording,
                             uint64_t since) const {
  if (seen_ > since && !running_.launches.empty())
    add_launches(finding, "running", recording, running_.launches);
}

std::vector<std::string> Progress::kernels() const {
  std::vector<std::string> symbols;
  symbols.reserve(running_.launches.size());
  for (const RecordedCall& launch : running_.launches) symbols.emplace_back(launch.kernel);
  return symbols;
}

}  // namespace rollcage::diagnose
