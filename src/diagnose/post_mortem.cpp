#include "diagnose/post_mortem.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <span>

#include "diagnose/callbacks.hpp"
#include "diagnose/client_aborts.hpp"
#include "findings/catalogue/process.hpp"
#include "recorder/reader.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::diagnose {
namespace {

using findings::Finding;
using recorder::RecordedCall;

constexpr size_t kHistoryShown = 5;
// Programs end their helpers in the middle of a call every day; one that had been stuck there is another
// matter.
constexpr double kStuckSeconds = 1;

bool asks_to_stop(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGPIPE;
}

// These go to the thread that has caused them, which only a handler could name.
bool is_crash(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGABRT ||
         signal == SIGTRAP;
}

bool is_waiting(const RecordedCall& call) {
  return (call.role == recorder::Role::wait && !call.has(recorder::Trait::blocks)) ||
         call.role == recorder::Role::poll;
}

std::string circumstance(const std::vector<RecordedCall>& in_flight, const RecordedCall* callback,
                         int signal) {
  if (callback) return fmt::format("while a {} was running", callback->name);
  if (in_flight.empty()) return "while no CUDA call was in flight";
  if (in_flight.size() > 1) return fmt::format("with {} CUDA calls in flight", in_flight.size());
  return fmt::format(
      "{} {}", is_crash(signal) && is_waiting(in_flight[0]) ? "while a thread was waiting in" : "during",
      in_flight[0].name);
}

std::string_view usual_cause(int signal) {
  switch (signal) {
    case SIGABRT:
      return "abort(): an uncaught C++ exception, a failed assertion or a corrupted heap; see above";
    case SIGKILL: return "sent by another process, or by the kernel when memory ran out";
    case SIGSEGV: return "an access to memory that is unmapped or protected";
    case SIGBUS: return "an access past the end of a mapped file, or to shared memory that is full";
    default: return {};
  }
}

std::string age(const RecordedCall& call) {
  return support::describe_duration(support::seconds_between(call.record.started, support::ticks()));
}

void add_calls(Finding& finding, const recorder::Reader& reader, const std::vector<RecordedCall>& in_flight) {
  for (const RecordedCall& call : in_flight) {
    finding.add("in flight",
                fmt::format("{} on thread {} for {},", reader.describe(call), call.thread, age(call)),
                call.record.site);
  }
  std::vector<RecordedCall> history = reader.calls();
  std::erase_if(history, [](const RecordedCall& call) {
    return call.record.in_flight || (call.role == recorder::Role::query && call.failure.empty());
  });
  if (in_flight.empty()) {
    finding.add("in flight", reader.facts().empty() ? "nothing: the process never called CUDA"
                                                    : "nothing: no CUDA call was in flight on any thread");
  }
  const char* label = "before";
  for (const RecordedCall& call : std::span(history).last(std::min(history.size(), kHistoryShown))) {
    finding.add(findings::Detail::Kind::background, std::exchange(label, ""),
                fmt::format("{}{}{}, {} earlier", call.name, call.failure.empty() ? "" : " failed with ",
                            call.failure, age(call)),
                call.record.site);
  }
}

}  // namespace

std::optional<Finding> post_mortem(const Death& death, const recorder::Recording& recording,
                                   const Progress& progress) {
  if (death.status ? !WIFSIGNALED(*death.status) : recording.exited != 0) return std::nullopt;
  const recorder::Reader reader(recording);
  const std::vector<RecordedCall> in_flight = reader.calls_in_flight();
  const int signal = death.status ? WTERMSIG(*death.status) : 0;
  if (auto cause = signal == SIGABRT ? explain_abort(reader) : std::nullopt) return cause;
  // With no status and no call in flight, a crash cannot be told from the _exit() that ends a forked worker.
  if (in_flight.empty() && (signal == 0 || asks_to_stop(signal))) return std::nullopt;
  const auto stuck = [](const RecordedCall& call) {
    return support::seconds_between(call.record.started, support::ticks()) >= kStuckSeconds;
  };
  if (asks_to_stop(signal) && !death.is_program && std::ranges::none_of(in_flight, stuck))
    return std::nullopt;

  const std::string who = death.is_program ? "the program" : fmt::format("process {}", death.pid);
  const std::string how =
      signal ? "was killed by " + support::signal_name(signal) : "ended without calling exit";
  const std::vector<RunningCallback> callbacks = running_callbacks(reader, 0);
  const RecordedCall* callback = is_crash(signal) && !callbacks.empty() ? &callbacks[0].call : nullptr;
  const bool exiting = recording.exiting != 0 || recording.exited != 0;
  Finding finding(findings::kProcessDied,
                  fmt::format("{} {} {}{}", who, how, circumstance(in_flight, callback, signal),
                              exiting ? ", when it was already exiting" : ""));
  if (signal == 0 || asks_to_stop(signal)) finding.severity = findings::Severity::warning;
  if (signal != 0) finding.failure = {findings::Failure::Kind::crashed, support::signal_name(signal)};
  if (callback || in_flight.size() == 1) finding.at.id = (callback ? *callback : in_flight[0]).record.site;
  if (signal == 0)
    finding.add("signal", "cannot be known: before Linux 6.15 only a process's parent is told");
  if (!usual_cause(signal).empty()) finding.add("signal", std::string(usual_cause(signal)));
  if (is_crash(signal) && (callback || std::ranges::any_of(in_flight, is_waiting)))
    finding.add("thread", "which one crashed is not known; it is seldom one that only waits");
  for (const RunningCallback& running : callbacks) add_callback(finding, reader, running);
  if (!in_flight.empty()) finding.help = "start from the call in flight";
  if (exiting)
    finding.help = "look at what runs at exit: destructors, finalizers and threads that are still at work";
  if (callback) {
    finding.help =
        exiting ? "wait for the GPU's work before exiting, since its callbacks may use what is destroyed"
                : "start from that function, and see that it and its data live as long as it can run";
  }
  if (!reader.lost_with().empty()) {
    finding.add("fault", fmt::format("a context had been lost with {}", reader.lost_with()));
    finding.help =
        "start from that fault, which has a finding of its own; frameworks abort when they meet one";
  }
  if (!in_flight.empty() && reader.lost_with().empty())
    progress.add_last_seen(finding, reader, in_flight[0].record.started);
  add_calls(finding, reader, in_flight);
  return finding;
}

}  // namespace rollcage::diagnose
