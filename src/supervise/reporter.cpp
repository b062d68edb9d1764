#include "supervise/reporter.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "diagnose/stalls.hpp"
#include "findings/catalogue/progress.hpp"
#include "findings/text.hpp"
#include "incident/writer.hpp"
#include "supervise/compile_in_flight.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {

namespace {

using Step = incident::Delegation::Step;

bool failed_after(uint64_t tick, const WatchedProcess& process, std::optional<int> status) {
  constexpr double kSecondsToFail = 1;
  if (!status || *status == 0) return false;
  if (WIFSIGNALED(*status) && (WTERMSIG(*status) == SIGINT || WTERMSIG(*status) == SIGTERM)) return false;
  return std::ranges::none_of(recorder::Reader(process.recording()).calls(),
                              [&](const recorder::RecordedCall& call) {
                                return call.role == recorder::Role::launch &&
                                       support::seconds_between(tick, call.record.started) > kSecondsToFail;
                              });
}

}  // namespace

Reporter::Reporter(const settings::Settings& settings, std::vector<WatchedProcess>& processes)
    : settings_(settings),
      processes_(processes),
      dumps_(settings),
      watchdog_(settings, dumps_,
                [this](findings::Finding finding, const WatchedProcess& process,
                       std::vector<incident::File> files) {
                  if (finding.rule == findings::kWaitStuck.id) {
                    stuck_waits_.emplace(process.pid(), std::move(finding));
                  } else {
                    publish(std::move(finding), process, std::move(files), settings_.out);
                  }
                }) {}

void Reporter::look() {
  watchdog_.look(processes_);
  job_.look();
  follow_job();
}

void Reporter::note_stop(int signal) {
  watchdog_.look(processes_);
  consequences_.note_stop();
  job_.note_stop();
  stop_signal_ = signal;
  follow_job();
}

void Reporter::follow_job() {
  if (consequences_.should_wait()) return;
  const int signal = std::exchange(stop_signal_, 0);
  for (const WatchedProcess& process : processes_) {
    if (signal != 0 && !process.is_finished() && !consequences_.is_victim(process))
      watchdog_.report_before_stop(process, signal);
    report_stuck_waits(process);
  }
  consequences_.release();
}

// Most are dropped in a job of many ranks, and finding their lines would hold up its verdict.
void Reporter::report_stuck_waits(const WatchedProcess& process) {
  while (const auto wait = stuck_waits_.extract(process.pid())) {
    if (!consequences_.is_victim(process)) publish(std::move(wait.mapped()), process, {}, settings_.out);
  }
}

void Reporter::await_job(const std::function<bool()>& goes_on) {
  constexpr double kLongestSeconds = 6;
  constexpr unsigned kMicrosecondsBetweenLooks = 20'000;
  const uint64_t start = support::ticks();
  while (goes_on() && support::seconds_since(start) < kLongestSeconds) {
    usleep(kMicrosecondsBetweenLooks);
    job_.look();
    follow_job();
  }
}

void Reporter::await_cause_of_end(pid_t program) {
  if (job_.views().was_waiting(program)) await_job([&] { return consequences_.should_wait(); });
}

void Reporter::leave_job() {
  await_job([&] { return job_.is_awaited(); });
  consequences_.release();
}

bool Reporter::admit(const findings::Finding& finding) {
  if (settings_.suppresses(finding.rule)) return false;
  errors_ |= finding.severity == findings::Severity::error;
  return true;
}

std::string Reporter::publish(findings::Finding finding, const WatchedProcess& process,
                              std::vector<incident::File> files, const std::string& out,
                              const std::string& test) {
  if (!admit(finding)) return {};
  incident::Incident incident =
      incident::assemble(std::move(finding), recorder::Reader(process.recording()), process.pid());
  incident.files = std::move(files);
  incident.process.test = test;
  if (incident.finding.rule == findings::kWaitStuck.id) {
    consequences_.offer(std::move(incident), process.recording(), out);
    return {};
  }
  const std::string folder = consequences_.publish(incident, process.recording(), out);
  return folder + '\0' + to_text(incident.finding, folder);
}

void Reporter::take(incident::Delegation delegation, const WatchedProcess& process) {
  const Key key{process.pid(), delegation.key};
  held_.erase(key);
  if (delegation.step == Step::hold || delegation.step == Step::hold_for_failure) {
    held_.emplace(key, std::move(delegation));
    return;
  }
  if (delegation.step != Step::publish) return;
  findings::Finding& finding = delegation.finding;
  std::vector<incident::File> files;
  if (const auto& fault = delegation.fault; fault && settings_.wants_gpu_dumps()) {
    diagnose::Listing listing{fault->listed, fault->kernels, fault->healthy_contexts};
    if (finding.rule == findings::kKernelTimeout.id)
      watchdog_.complete(process, fault->thread, finding, listing);
    files = take_dump(finding, listing, process.recording(),
                      dumps_.path(process.recording().own_pid, fault->dump));
  }
  outcomes_[key] = publish(std::move(finding), process, std::move(files), delegation.out, delegation.test);
}

std::string Reporter::outcome(pid_t pid, uint64_t key) {
  const auto known = outcomes_.extract({pid, key});
  return known ? known.mapped() : "";
}

void Reporter::report_unmet_fault(const WatchedProcess& process) {
  const recorder::Recording& recording = process.recording();
  const auto path = dumps_.path(recording.own_pid);
  // A dump can come long after its error.
  if (recording.lost_with != 0 || recording.timed_out != 0 || !path || access(path->c_str(), F_OK) != 0)
    return;
  findings::Finding finding = diagnose::unmet_fault(recorder::Reader(recording));
  auto files = take_dump(finding, {finding.details.size()}, recording, path);
  publish(std::move(finding), process, std::move(files), settings_.out);
}

void Reporter::finish(const WatchedProcess& process, std::optional<int> status, bool lives_on) {
  report_stuck_waits(process);
  const Key first{process.pid(), 0};
  for (auto next = held_.lower_bound(first); next != held_.end() && next->first.first == process.pid();
       next = held_.lower_bound(first)) {
    const bool is_due = next->second.step == Step::hold || failed_after(next->second.made, process, status);
    next->second.step = is_due ? Step::publish : Step::withdraw;
    take(std::move(next->second), process);
  }
  watchdog_.finish(process);
  if (lives_on) {
    dumps_.leave_folder();
  } else {
    report_unmet_fault(process);
  }
  std::erase_if(outcomes_, [&](const auto& entry) { return entry.first.first == process.pid(); });
  errors_ |= process.recording().errors != 0;
}

void Reporter::report_death(const diagnose::Death& death, const recorder::Recording& recording,
                            const std::string& name) {
  const diagnose::Progress progress = watchdog_.take_progress(death.pid);
  const bool hold = held_deaths_.may_be_deliberate(death, recording);
  if (hold && HeldDeaths::had_finished(recording)) return;
  auto finding = diagnose::post_mortem(death, recording, progress);
  saw_a_death_ |= finding.has_value();
  if (!finding || watchdog_.ended(death.pid) || (!hold && !admit(*finding))) return;
  incident::Incident incident =
      incident::assemble(std::move(*finding), recorder::Reader(recording), death.pid);
  if (incident.process.program.empty()) incident.process.program = name;
  if (hold) return held_deaths_.hold(std::move(incident));
  add_compile_in_flight(incident, settings_);
  consequences_.offer(std::move(incident), recording, settings_.out);
}

void Reporter::show_held_deaths() {
  for (const incident::Incident& held : held_deaths_.incidents()) {
    if (admit(held.finding)) incident::publish(held, settings_.out);
  }
}

}  // namespace rollcage::supervise
