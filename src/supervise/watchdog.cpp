#include "supervise/watchdog.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "diagnose/dump_files.hpp"
#include "diagnose/stalls.hpp"
#include "diagnose/unfinished.hpp"
#include "support/process.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {
namespace {

using recorder::RecordedCall;
using recorder::Role;
using recorder::Trait;

constexpr double kGraceSeconds = 10;
constexpr double kShortestLook = 0.05;
// A longer gap between looks means that we were stopped too.
constexpr double kLongestLook = 1;

constexpr double kLongWaitSeconds = 0.1;

// Starting the driver, a context or NCCL's connections takes seconds when many processes do so at once.
constexpr double kStartSeconds = 10;

// A stream that is never idle, or an event that is recorded again and again, is making progress.
bool was_given_more(const RecordedCall& poll, const std::vector<RecordedCall>& calls, uint64_t since) {
  return std::ranges::any_of(calls, [&](const RecordedCall& call) {
    if (call.record.started <= std::max(since, poll.record.started) || call.record.in_flight) return false;
    if (poll.record.event) return call.role == Role::mark && call.record.event == poll.record.event;
    return (call.role == Role::launch || call.role == Role::work) && call.record.stream == poll.record.stream;
  });
}

bool may_wait_for_kernel(const std::vector<RecordedCall>& calls) {
  return !diagnose::unfinished_launches(calls).empty() || diagnose::may_have_forgotten_launches(calls);
}

}  // namespace

void Watchdog::look(std::vector<WatchedProcess>& processes) {
  const uint64_t now = support::ticks();
  const double gap = last_look_ ? support::seconds_between(last_look_, now) : kShortestLook;
  if (gap < kShortestLook) return;
  last_look_ = now;

  std::map<WaitKey, Wait> current;
  for (WatchedProcess& process : processes) {
    const std::vector<RecordedCall> waiting = recorder::Reader(process.recording()).calls_waiting();
    const bool stopped = !waiting.empty() && support::is_stopped(process.pid());
    const auto is_long = [&](const RecordedCall& call) {
      const bool goes_on = call.role != Role::poll || support::seconds_between(call.last_tick(), now) < gap;
      return goes_on && !call.has(Trait::of_compiler) &&
             support::seconds_between(call.record.started, now) >= kLongWaitSeconds;
    };
    if (std::ranges::any_of(waiting, is_long)) look_at_gpu(process);
    for (const RecordedCall& call : waiting) {
      // The compilers have a clock of their own.
      if (call.has(Trait::of_compiler) || ended(process.pid())) continue;
      const WaitKey key{process.pid(), call.thread, call.record.started};
      Wait& wait = current[key] = std::move(waits_[key]);
      if (!stopped)
        wait.seconds += std::min({gap, kLongestLook, support::seconds_between(call.record.started, now)});
      // A thread that has given up polling is not waiting.
      wait.call = call;
      wait.is_active =
          call.role != Role::poll || std::exchange(wait.last_poll, call.record.ended) != call.record.ended;
      if (wait.is_active && !stopped) follow(process, call, wait);
    }
  }
  waits_ = std::move(current);
}

double Watchdog::waited(pid_t pid) const {
  double longest = 0;
  for (const auto& [key, wait] : waits_) {
    if (std::get<0>(key) == pid && wait.is_active && !wait.call.record.compiles)
      longest = std::max(longest, wait.seconds);
  }
  return longest;
}

void Watchdog::report_before_stop(const WatchedProcess& process, int signal) {
  constexpr double kStuckSeconds = 1;
  const recorder::Reader recording(process.recording());
  const std::vector<RecordedCall> waiting = recording.calls_waiting();
  // A thread that is blocked has the user's line, and one that polls may be a framework's own.
  Wait* stuck = nullptr;
  for (const RecordedCall& call : waiting) {
    const auto known = waits_.find({process.pid(), call.thread, call.record.started});
    if (known == waits_.end()) continue;
    Wait& wait = known->second;
    if (wait.warned) return;
    if (!wait.is_active || wait.seconds < kStuckSeconds || call.has(Trait::starts_gpu) ||
        call.record.compiles || (call.role == Role::poll && was_given_more(call, recording.calls(), 0)))
      continue;
    if (!stuck || stuck->call.role == Role::poll) stuck = &wait;
  }
  if (!stuck) return;
  stuck->warned = true;
  findings::Finding finding =
      diagnose::stuck_wait(recording, stuck->call, stuck->seconds, progress_[process.pid()]);
  finding.outcome = "the job was then sent " + support::signal_name(signal);
  report_(std::move(finding), process, {});
}

// After a time-out, what matters is what was running before it.
void Watchdog::look_at_gpu(const WatchedProcess& process) {
  const recorder::Recording& recording = process.recording();
  if (recording.timed_out != 0) return;
  progress_[process.pid()].look(recorder::Reader(recording), diagnose::words_of_process(process.pid()),
                                process.pid());
}

diagnose::Progress Watchdog::take_progress(pid_t pid) {
  auto known = progress_.extract(pid);
  return known ? std::move(known.mapped()) : diagnose::Progress();
}

void Watchdog::name_running(const WatchedProcess& process, const RecordedCall& stuck,
                            findings::Finding& finding, diagnose::Listing& listing) {
  const diagnose::Progress& progress = progress_[process.pid()];
  findings::Finding named;
  if (!progress.add_to(named, recorder::Reader(process.recording()), stuck, settings_.kernel_timeout)) return;
  finding.details = std::move(named.details);
  finding.culprit = std::move(named.culprit);
  listing = {finding.details.size(), progress.kernels()};
}

void Watchdog::follow(WatchedProcess& process, const RecordedCall& call, Wait& wait) {
  if (wait.timed_out_at) {
    if (!wait.trigger || wait.seconds - *wait.timed_out_at >= kGraceSeconds) end_process(process, call, wait);
    return;
  }
  // The driver can stall in its own dump, and then holds up the program's way out.
  const bool after_dump =
      process.recording().timed_out != 0 && call.record.started > triggered_at_[process.pid()];
  const bool may_start = call.has(Trait::starts_gpu) || call.has(Trait::of_nccl);
  const double counted = wait.seconds - (may_start ? kStartSeconds : after_dump ? kGraceSeconds : 0);
  const bool warn =
      !after_dump && settings_.hang_after > 0 && counted >= settings_.hang_after && !wait.warned;
  const bool time_out = settings_.kernel_timeout > 0 && counted >= settings_.kernel_timeout;
  if ((!warn && !time_out) || process.has_left_its_recording()) return;

  const recorder::Reader recording(process.recording());
  const std::vector<RecordedCall> calls = recording.calls();
  if (call.role == Role::poll && was_given_more(call, calls, wait.counted_from)) {
    wait.seconds = 0;
    wait.counted_from = support::ticks();
    return;
  }
  wait.warned |= warn;
  if (warn && warned_sites_.emplace(process.pid(), call.record.site).second) {
    report_(diagnose::stuck_wait(recording, call, wait.seconds, progress_[process.pid()]), process, {});
  }
  // A call that is slow for reasons of its own has nothing to end.
  if (!time_out || call.record.compiles || call.has(Trait::links) || call.has(Trait::of_nccl)) return;
  const diagnose::Progress& progress = progress_[process.pid()];
  const bool for_kernel =
      may_wait_for_kernel(calls) && !progress.is_held_by_callback(recording, call, settings_.kernel_timeout);
  if (!for_kernel && !progress.may_wait_for_callback(recording, call, settings_.kernel_timeout)) return;
  wait.for_callback = !for_kernel;
  wait.timed_out_at = wait.seconds;
  // The finding waits for a thread to get the error, which shows what became of the kernels.
  if (wait.for_callback) {
    wait.trigger = support::Error{"it would not end a callback"};
  } else if (after_dump) {
    wait.trigger = support::Error{"the driver has not recovered from the dump of the earlier time-out"};
  } else if (!process.mark_timed_out()) {
    triggered_at_[process.pid()] = support::ticks();
    // A framework's own watchdog polls for the very work that its main thread is blocked on.
    const auto blocked = std::ranges::find_if(
        calls, [](const RecordedCall& other) { return other.role == Role::wait && other.record.in_flight; });
    unreported_[process.pid()] = call.role == Role::poll && blocked != calls.end() ? *blocked : call;
    wait.trigger = dumps_.trigger(process.recording().own_pid);
  }
}

void Watchdog::report_time_out(const WatchedProcess& process, const RecordedCall& call,
                               const support::Result<>& trigger, std::string outcome) {
  const recorder::Reader recording(process.recording());
  findings::Finding finding = diagnose::kernel_timeout(recording, call.name, settings_.kernel_timeout,
                                                       diagnose::candidates(recording, {}));
  finding.at.id = call.record.site;
  finding.outcome = std::move(outcome);
  diagnose::Listing listing{finding.details.size()};
  name_running(process, call, finding, listing);
  auto files = take_dump(finding, listing, process.recording(),
                         trigger ? dumps_.path(process.recording().own_pid) : trigger.error());
  report_(std::move(finding), process, std::move(files));
}

void Watchdog::end_process(const WatchedProcess& process, const RecordedCall& call, const Wait& wait) {
  const auto stuck = unreported_.extract(process.pid());
  report_time_out(
      process, stuck ? stuck.mapped() : call, wait.trigger,
      wait.trigger
          ? fmt::format("the wait had not returned {:g} s later, so the process was killed", kGraceSeconds)
          : fmt::format("the {} could not be ended alone, so the process was killed",
                        wait.for_callback ? "callback" : "kernel"));
  ended_.insert(process.pid());
  kill(process.pid(), SIGKILL);
}

void Watchdog::complete(const WatchedProcess& process, int thread, findings::Finding& finding,
                        diagnose::Listing& listing) {
  const auto stuck = unreported_.extract(process.pid());
  if (!stuck) return;
  name_running(process, stuck.mapped(), finding, listing);
  if (stuck.mapped().thread == thread) return;
  finding.message = diagnose::time_out_message(stuck.mapped().name, settings_.kernel_timeout);
  finding.at.id = stuck.mapped().record.site;
}

void Watchdog::finish(const WatchedProcess& process) {
  if (const auto stuck = unreported_.extract(process.pid()))
    report_time_out(process, stuck.mapped(), {}, "the process ended before the wait had returned");
}

}  // namespace rollcage::supervise
