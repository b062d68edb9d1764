#pragma once

#include <functional>
#include <map>
#include <set>

#include "incident/incident.hpp"
#include "supervise/gpu_dumps.hpp"
#include "supervise/watched_process.hpp"

namespace rollcage::supervise {

// Finds stuck waits by reading the recordings. It needs nothing of the program: no driver call, no lock, no
// thread.
class Watchdog {
 public:
  using Report = std::function<void(findings::Finding, const WatchedProcess&, std::vector<incident::File>)>;

  Watchdog(const settings::Settings& settings, GpuDumps& dumps, Report report)
      : settings_(settings), report_(std::move(report)), dumps_(dumps) {}

  // Call a few times a second.
  void look(std::vector<WatchedProcess>& processes);

  // For how long its longest wait has lasted.
  double waited(pid_t pid) const;
  // The job has been told to stop, and may be killed next. Reports a wait that is stuck.
  void report_before_stop(const WatchedProcess& process, int signal);

  // Call with the process's own finding about a time-out. Whichever thread met the error first, it is made
  // to name the wait that was stuck, and what was running then.
  void complete(const WatchedProcess& process, int thread, findings::Finding& finding,
                diagnose::Listing& listing);
  // Call when the process has ended. Reports a time-out of which it had said nothing.
  void finish(const WatchedProcess& process);

  // What the GPU was last seen to run for a process that has ended.
  diagnose::Progress take_progress(pid_t pid);

  // Whether we killed it, and have said why.
  bool ended(pid_t pid) const { return ended_.contains(pid); }

 private:
  // One call that is blocked, or one run of polls.
  struct Wait {
    double seconds = 0;  // not counting the time for which the process or we were stopped
    recorder::RecordedCall call;
    bool is_active = false;
    uint64_t last_poll = 0;
    uint64_t counted_from = 0;  // when a poll was last seen to have been given more to wait for
    bool warned = false;
    bool for_callback = false;
    std::optional<double> timed_out_at;
    support::Result<> trigger;
  };
  using WaitKey = std::tuple<pid_t, int, uint64_t>;  // process, thread, start

  void follow(WatchedProcess& process, const recorder::RecordedCall& call, Wait& wait);
  void look_at_gpu(const WatchedProcess& process);
  void name_running(const WatchedProcess& process, const recorder::RecordedCall& stuck,
                    findings::Finding& finding, diagnose::Listing& listing);
  void end_process(const WatchedProcess& process, const recorder::RecordedCall& call, const Wait& wait);
  void report_time_out(const WatchedProcess& process, const recorder::RecordedCall& call,
                       const support::Result<>& trigger, std::string outcome);

  const settings::Settings& settings_;
  Report report_;
  GpuDumps& dumps_;
  uint64_t last_look_ = 0;
  std::map<WaitKey, Wait> waits_;
  std::set<std::pair<pid_t, uint64_t>> warned_sites_;
  std::map<pid_t, uint64_t> triggered_at_;
  std::map<pid_t, recorder::RecordedCall> unreported_;  // the waits that timed out
  std::map<pid_t, diagnose::Progress> progress_;
  std::set<pid_t> ended_;
};

}  // namespace rollcage::supervise
