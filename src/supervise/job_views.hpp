#pragma once

#include <map>

#include "diagnose/job/view.hpp"
#include "supervise/watchdog.hpp"

namespace rollcage::supervise {

// Makes the views of this supervisor's processes, and keeps those of the ranks that have ended.
class JobViews {
 public:
  using View = diagnose::job::View;

  JobViews(const std::vector<WatchedProcess>& processes, const Watchdog& watchdog)
      : processes_(processes), watchdog_(watchdog) {}

  void start(pid_t program, std::string supervisor);
  const std::string& supervisor() const { return supervisor_; }

  std::string identity_of(pid_t pid) const { return View{.pid = pid, .supervisor = supervisor_}.identity(); }
  // Whether it is stuck in a wait, or was so shortly before it ended.
  bool was_waiting(pid_t pid) const;

  // Enough to tell whether there is a verdict, and cheap.
  std::vector<View> brief() const;
  // With every thread and line, and with the descendants that have not called CUDA.
  std::vector<View> whole() const;
  // Of a neighbour's process.
  static View of_stranger(const WatchedProcess& process, const std::string& supervisor, bool with_lines);

  // Notes how long each process has waited, and with `stacks` where it is, in case it ends before it is
  // looked at again.
  void remember(bool stacks);
  // The view that is kept of it, if it is a rank.
  const View* note_end(const WatchedProcess& process, std::optional<int> status, bool on_request);
  std::vector<View> ended() const;
  // One that the supervisor has made about it.
  void note_finding(pid_t pid, const findings::Finding& finding);

 private:
  struct Seen {
    uint64_t tick = 0;
    uint64_t collectives = 0;
    double waited = 0;
    View::Awaits awaits = View::Awaits::unknown;
    std::vector<diagnose::job::Thread> threads;
  };

  View identify(pid_t pid) const;
  View brief_of(const WatchedProcess& process) const;
  void add_findings(View& view) const;

  const std::vector<WatchedProcess>& processes_;
  const Watchdog& watchdog_;
  pid_t program_ = 0;
  std::string supervisor_;
  mutable std::map<pid_t, View> identities_;  // of the watched, which cannot be read once they have ended
  std::map<pid_t, Seen> seen_;
  std::vector<View> ended_;  // whose native frames have no symbols yet
  std::map<pid_t, std::vector<diagnose::job::Note>> findings_;
};

}  // namespace rollcage::supervise
