#pragma once

#include "supervise/job_watch.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {

// Publishes the supervisor's findings about single processes, so that one which only follows from another
// is folded under it.
class Consequences {
 public:
  explicit Consequences(JobWatch& job) : job_(job) {}

  // Returns its folder, if it has been stored.
  std::string publish(incident::Incident& incident, const recorder::Recording& recording,
                      const std::string& out);
  // The same, but a rank's waits until it is known whether there is a verdict on its job.
  void offer(incident::Incident incident, const recorder::Recording& recording, const std::string& out);
  // Whether a verdict may be about to come, and there is time to wait for it.
  bool should_wait() const;
  void release();
  // Whether a verdict holds for its job, and blames others.
  bool is_victim(const WatchedProcess& process) const {
    return cause_for(process.pid(), JobWatch::communicators_of(process.recording())) != nullptr;
  }
  // From now on SIGKILL may come at any moment.
  void note_stop() {
    if (!is_stopping()) stopped_at_ = support::ticks();
  }

 private:
  static constexpr double kSecondsOfStop = 5;

  struct Offered {
    incident::Incident incident;
    std::set<uint64_t> communicators;
    std::string out;
  };

  // A program may handle the signal, and go on.
  bool is_stopping() const { return stopped_at_ && support::seconds_since(*stopped_at_) < kSecondsOfStop; }
  const Cause* cause_for(int pid, const std::set<uint64_t>& communicators) const;
  std::string settle(incident::Incident& incident, const std::set<uint64_t>& communicators,
                     const std::string& out);

  JobWatch& job_;
  std::vector<Offered> offered_;
  std::optional<uint64_t> stopped_at_;
  std::map<int, std::string> stuck_at_stop_;  // the incident that says so, by pid
};

}  // namespace rollcage::supervise
