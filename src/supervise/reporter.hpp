#pragma once

#include <map>
#include <string>

#include "diagnose/post_mortem.hpp"
#include "incident/delegation.hpp"
#include "incident/incident.hpp"
#include "settings/settings.hpp"
#include "supervise/consequences.hpp"
#include "supervise/gpu_dumps.hpp"
#include "supervise/held_deaths.hpp"
#include "supervise/watchdog.hpp"
#include "supervise/watched_process.hpp"

namespace rollcage::supervise {

// All the findings that the supervisor publishes: the watchdog's, those that processes leave to it,
// post-mortems and verdicts.
class Reporter {
 public:
  Reporter(const settings::Settings& settings, std::vector<WatchedProcess>& processes);

  JobWatch& job() { return job_; }
  void look();
  // The job has been told to stop, and the signal has yet to be passed on.
  void note_stop(int signal);
  // These wait a few seconds at most for a verdict that other supervisors have a part in. Call the first
  // before the program's post-mortem, which would take time from that, and the second last.
  void await_cause_of_end(pid_t program);
  void leave_job();

  void take(incident::Delegation delegation, const WatchedProcess& process);
  // The answer to support::Request::outcome; empty if there is none.
  std::string outcome(pid_t pid, uint64_t key);

  // Call when a process has ended or become another program, and at the end for those that live on.
  // `status` is as wait() gives it, if that is known.
  void finish(const WatchedProcess& process, std::optional<int> status = {}, bool lives_on = false);
  // `name` is for a program that has left none in its recording.
  void report_death(const diagnose::Death& death, const recorder::Recording& recording,
                    const std::string& name = {});
  // Call once the program has failed.
  void show_held_deaths();

  bool had_errors() const { return errors_ || job_.causes().any_is_error(); }
  bool saw_a_death() const { return saw_a_death_; }

 private:
  using Key = std::pair<pid_t, uint64_t>;

  void follow_job();
  void report_stuck_waits(const WatchedProcess& process);
  void await_job(const std::function<bool()>& goes_on);
  // Whether it is to be reported.
  bool admit(const findings::Finding& finding);
  // Returns its folder, a NUL and its text.
  std::string publish(findings::Finding finding, const WatchedProcess& process,
                      std::vector<incident::File> files, const std::string& out,
                      const std::string& test = {});
  // One that has left a dump, though no call returned its error.
  void report_unmet_fault(const WatchedProcess& process);

  const settings::Settings& settings_;
  std::vector<WatchedProcess>& processes_;
  GpuDumps dumps_;
  Watchdog watchdog_;
  JobWatch job_{settings_, processes_, watchdog_};
  Consequences consequences_{job_};
  HeldDeaths held_deaths_;
  std::map<Key, incident::Delegation> held_;
  std::map<Key, std::string> outcomes_;
  std::multimap<pid_t, findings::Finding> stuck_waits_;  // until the job has been looked at
  int stop_signal_ = 0;                                  // until the stuck waits have been reported
  bool errors_ = false;
  bool saw_a_death_ = false;
};

}  // namespace rollcage::supervise
