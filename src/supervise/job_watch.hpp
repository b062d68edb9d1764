#pragma once

#include "supervise/causes.hpp"
#include "supervise/job_views.hpp"
#include "supervise/neighbours.hpp"

namespace rollcage::supervise {

// Decides when the ranks are judged. If all of a job's ranks are ours, that takes nothing but their
// recordings. Else one supervisor opens a round in the shared folder, and the others answer it and read its
// outcome.
class JobWatch {
 public:
  JobWatch(const settings::Settings& settings, const std::vector<WatchedProcess>& processes,
           const Watchdog& watchdog)
      : settings_(settings),
        processes_(processes),
        watchdog_(watchdog),
        views_(processes, watchdog),
        causes_(settings) {}

  void start(pid_t program, const std::string& supervisor);
  // Whether look() is wanted even with no process to watch.
  bool is_rank() const { return is_rank_; }
  // A few times a second, after the watchdog's.
  void look();
  void meet(const std::string& communicator, const WatchedProcess& process);
  void note_end(const WatchedProcess& process, std::optional<int> status);
  // The job has been told to stop, and the signal has yet to be passed on.
  void note_stop();

  // While it is, a finding that may be a consequence of a verdict should wait.
  bool is_deciding() const { return need_ || asking_ || mismatch_seen_; }
  bool is_stopping() const { return stopped_at_.has_value(); }
  // Whether the supervisor should look again before it exits.
  bool is_awaited() const;

  JobViews& views() { return views_; }
  const Causes& causes() const { return causes_; }
  static std::set<uint64_t> communicators_of(const recorder::Recording& recording);

 private:
  using View = diagnose::job::View;
  using Round = diagnose::job::SharedFolder::Round;

  // A reason to have the whole job judged.
  struct Need {
    uint64_t since;
    bool is_urgent;  // something has ended, or is about to
  };
  struct Asking {
    Round round;
    uint64_t last_news;
    std::vector<View> views;
    Need need;
  };
  struct Answered {
    Round round;
    uint64_t tick;
  };

  double patience() const;
  bool has_outlived_stop() const;
  std::vector<View> views_for_others() const;
  void answer_questions();
  void compare_calls(bool at_once);
  void follow_waits();
  void need_others(bool is_urgent);
  void follow_round();
  void collect_answers();
  std::vector<View> with_strangers(std::vector<View> views, bool with_lines) const;
  // Reports what is due of the jobs that are ours. Unless `all_have_been_asked`, one that lacks members is
  // left.
  Outcome judge(const std::vector<View>& views, bool all_have_been_asked);
  void judge_here(bool is_urgent);

  const settings::Settings& settings_;
  const std::vector<WatchedProcess>& processes_;
  const Watchdog& watchdog_;
  JobViews views_;
  Causes causes_;
  Neighbours neighbours_;
  std::optional<diagnose::job::SharedFolder> folder_;
  bool is_rank_ = false;
  std::set<uint64_t> communicators_;  // that our processes have been in

  uint64_t asked_at_ = 0;  // when the folder was last looked at
  uint64_t compared_at_ = 0;
  uint64_t compared_calls_ = 0;
  std::optional<uint64_t> mismatch_seen_;
  uint64_t judged_at_ = 0;
  uint64_t own_calls_ = 0;
  uint64_t seen_at_ = 0;  // when ours last made a call, or had their stacks read
  std::optional<uint64_t> went_on_at_;
  bool was_stuck_ = false;
  size_t overdue_ = 0;  // processes that have waited too long, as far as they have been judged
  std::optional<uint64_t> stopped_at_;
  bool has_lost_rank_since_stop_ = false;
  std::vector<View> views_at_stop_;

  std::optional<Need> need_;
  std::optional<Asking> asking_;
  std::vector<Answered> answered_;  // rounds whose outcome is still to come
};

}  // namespace rollcage::supervise
