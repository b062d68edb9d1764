#include "supervise/job_watch.hpp"

#include <cmath>

#include "findings/catalogue/ranks.hpp"
#include "incident/launcher.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {
namespace {

namespace job = diagnose::job;

constexpr double kSecondsBetweenQuestions = 0.3;
constexpr double kSecondsBetweenComparisons = 0.5;
// For the other members to come to a call that differs, so that the odd one shows.
constexpr double kSecondsForLatecomers = 2;

}  // namespace

void JobWatch::start(pid_t program, const std::string& supervisor) {
  views_.start(program, supervisor);
  is_rank_ = incident::launcher_rank().has_value();
  if (is_rank_) folder_.emplace(settings_.out, supervisor);
}

std::set<uint64_t> JobWatch::communicators_of(const recorder::Recording& recording) {
  std::set<uint64_t> ids;
  for (const recorder::CommunicatorRecord& communicator : recorder::Reader(recording).communicators())
    ids.insert(communicator.id);
  return ids;
}

double JobWatch::patience() const {
  const auto or_never = [](double seconds) { return seconds > 0 ? seconds : INFINITY; };
  return stopped_at_ ? job::kStuckSeconds
                     : std::min(or_never(settings_.hang_after), or_never(settings_.kernel_timeout));
}

void JobWatch::meet(const std::string& communicator, const WatchedProcess& process) {
  if (!folder_) folder_.emplace(settings_.out, views_.supervisor());
  neighbours_.meet(communicator, process, views_.supervisor());
}

void JobWatch::look() {
  bool any_is_member = false;
  for (const WatchedProcess& process : processes_) {
    const recorder::Reader recording(process.recording());
    causes_.forget_overcome(recording);
    any_is_member |= !recording.communicators().empty();
    const auto is_rank = [](const auto& fact) { return fact.first == "rank"; };
    if (!folder_ && (any_is_member || std::ranges::any_of(recording.facts(), is_rank)))
      folder_.emplace(settings_.out, views_.supervisor());
  }
  if (!folder_) return;
  if (stopped_at_ && has_outlived_stop()) {
    stopped_at_.reset();
    views_at_stop_.clear();
  }
  if (need_ || stopped_at_ || support::seconds_since(asked_at_) >= kSecondsBetweenQuestions)
    answer_questions();
  if (!stopped_at_ && any_is_member) {
    compare_calls(false);
    follow_waits();
  }
  follow_round();
  if (!any_is_member && !is_deciding()) neighbours_.dismiss();
}

// A program may handle the signal, and go on. If ranks have left on it, the others' waits are no news.
bool JobWatch::has_outlived_stop() const {
  constexpr double kSecondsOfStopping = 2;
  const auto goes_on = [&](const WatchedProcess& process) {
    const auto is_later = [&](const recorder::ChannelRecord& channel) {
      return support::seconds_between(*stopped_at_, channel.latest) > kSecondsOfStopping;
    };
    const auto channels = recorder::Reader(process.recording()).channels();
    return !process.is_finished() && !channels.empty() &&
           (!has_lost_rank_since_stop_ || std::ranges::any_of(channels, is_later));
  };
  return support::seconds_since(*stopped_at_) > kSecondsOfStopping && !is_deciding() &&
         std::ranges::any_of(processes_, goes_on);
}

std::vector<job::View> JobWatch::with_strangers(std::vector<View> views, bool with_lines) const {
  std::set<std::string> known;
  for (const View& view : views) known.insert(view.identity());
  for (const auto& [process, supervisor] : neighbours_.strangers()) {
    if (!known.contains(View{.pid = process.pid(), .supervisor = supervisor}.identity()))
      views.push_back(JobViews::of_stranger(process, supervisor, with_lines));
  }
  return views;
}

void JobWatch::compare_calls(bool at_once) {
  if (!at_once && support::seconds_since(compared_at_) < kSecondsBetweenComparisons) return;
  compared_at_ = support::ticks();
  neighbours_.look();
  uint64_t calls = 0;
  for (const WatchedProcess& process : processes_) calls += process.recording().collective_count;
  for (const auto& stranger : neighbours_.strangers()) calls += stranger.process.recording().collective_count;
  if (std::exchange(compared_calls_, calls) == calls && !mismatch_seen_ && !at_once) return;

  const std::vector<View> views = with_strangers(views_.brief(), false);
  const uint64_t first_seen = std::exchange(mismatch_seen_, std::nullopt).value_or(compared_at_);
  for (const job::Job& found : causes_.open_jobs(views)) {
    const Cause* cause = causes_.find(found.communicators);
    const auto verdict = cause && cause->is_error ? std::nullopt : job::find_mismatch(found);
    if (!verdict || settings_.suppresses(verdict->finding.rule)) continue;
    if (!at_once && verdict->may_grow && support::seconds_since(first_seen) < kSecondsForLatecomers) {
      mismatch_seen_ = first_seen;
    } else if (found.is_complete()) {
      judge(with_strangers(views_.whole(), true), false);
    } else {
      need_others(at_once);
    }
  }
}

void JobWatch::follow_waits() {
  uint64_t calls = 0;
  size_t overdue = 0;
  bool any_is_stuck = false;
  for (const WatchedProcess& process : processes_) {
    if (process.recording().channel_count == 0) continue;
    calls += process.recording().collective_count;
    any_is_stuck |= watchdog_.waited(process.pid()) >= job::kStuckSeconds;
    overdue += watchdog_.waited(process.pid()) >= patience();
  }
  const bool has_called = calls > std::exchange(own_calls_, calls);
  const bool is_released = std::exchange(was_stuck_, any_is_stuck) && !any_is_stuck;
  if (has_called) seen_at_ = support::ticks();
  if ((has_called || is_released) && !went_on_at_) went_on_at_ = support::ticks();
  // Ranks elsewhere may be waiting for ours, which a signal to the job would end before we had looked.
  if (!any_is_stuck && support::seconds_since(seen_at_) >= job::kStuckSeconds) {
    seen_at_ = support::ticks();
    views_.remember(true);
  }
  // Those that have waited need a moment to follow.
  if (went_on_at_ && support::seconds_since(*went_on_at_) >= job::kStuckSeconds) {
    went_on_at_.reset();
    causes_.forget_warnings();
  }
  const bool has_grown = overdue > std::exchange(overdue_, overdue);
  if (!any_is_stuck || (!has_grown && support::seconds_since(judged_at_) < job::kStuckSeconds)) return;
  judged_at_ = support::ticks();

  const std::vector<View> views = views_.brief();
  bool any_is_missing = false;
  bool is_due = false;
  for (const job::Job& found : causes_.open_jobs(views)) {
    const auto verdict = found.is_complete() ? job::find_missing(found) : std::nullopt;
    const Cause* cause = causes_.find(found.communicators);
    any_is_missing |= verdict.has_value();
    const bool is_error = verdict && verdict->finding.severity == findings::Severity::error;
    if (cause && (cause->is_error || !is_error)) continue;
    is_due |= is_error || (overdue > 0 && (verdict || has_grown));
  }
  views_.remember(any_is_missing);
  if (is_due) judge_here(false);
}

void JobWatch::judge_here(bool is_urgent) {
  const std::vector<View> views = views_.whole();
  judge(views, false);
  for (const job::Job& found : causes_.open_jobs(views)) {
    const Cause* cause = causes_.find(found.communicators);
    if (!found.is_complete() && !(cause && (cause->is_error || !is_urgent))) need_others(is_urgent);
  }
}

Outcome JobWatch::judge(const std::vector<View>& views, bool all_have_been_asked) {
  Outcome outcome;
  for (const job::Job& found : causes_.open_jobs(views)) {
    const auto is_ours = [&](const View* view) { return view->supervisor == views_.supervisor(); };
    if (std::ranges::none_of(found.views, is_ours) || !(all_have_been_asked || found.is_complete())) continue;
    outcome.judged.insert(found.communicators.begin(), found.communicators.end());
    if (const Cause* cause = causes_.find(found.communicators); cause && cause->is_error) {
      outcome.causes.push_back(*cause);
      continue;
    }
    const bool is_shared = all_have_been_asked || !std::ranges::all_of(found.views, is_ours);
    auto verdict =
        settings_.suppresses(findings::kCollectiveMismatch.id) ? std::nullopt : job::find_mismatch(found);
    // A neighbour's recording does not say how long it has waited.
    if (!verdict && (all_have_been_asked || !is_shared)) verdict = job::find_missing(found);
    if (!verdict || settings_.suppresses(verdict->finding.rule)) continue;
    // The rank that has called for this may not be among those that wait.
    if (verdict->finding.severity != findings::Severity::error && verdict->waited < patience() / 2) continue;
    const bool is_new = !causes_.find(found.communicators);
    outcome.causes.push_back(causes_.report(*verdict, found, is_shared ? &*folder_ : nullptr));
    const auto own = is_ours(verdict->about) ? verdict->about : *std::ranges::find_if(found.views, is_ours);
    if (is_new) views_.note_finding(own->pid, verdict->finding);
  }
  return outcome;
}

void JobWatch::note_end(const WatchedProcess& process, std::optional<int> status) {
  const View* view = views_.note_end(process, status, stopped_at_.has_value());
  if (!view || view->channels.empty()) return;
  has_lost_rank_since_stop_ = true;
  if (stopped_at_ && view->state != View::State::exited) return;
  const bool may_matter = view->state == View::State::failed || view->waited >= job::kStuckSeconds;
  const std::set<uint64_t> own = communicators_of(process.recording());
  communicators_.insert(own.begin(), own.end());
  if (!folder_) folder_.emplace(settings_.out, views_.supervisor());
  compare_calls(true);
  if (const Cause* cause = causes_.find(own); !may_matter || (cause && cause->is_error)) return;
  const std::vector<View> views = views_.brief();
  for (const job::Job& found : causes_.open_jobs(views)) {
    if (!have_in_common(found.communicators, own)) continue;
    if (!found.is_complete()) folder_->leave_last_words(views_.ended());
    if (!found.is_complete() || job::find_missing(found)) judge_here(true);
  }
}

void JobWatch::note_stop() {
  const auto is_member = [](const WatchedProcess& process) { return process.recording().channel_count != 0; };
  if (stopped_at_ || !folder_ || std::ranges::none_of(processes_, is_member)) return;
  stopped_at_ = support::ticks();
  has_lost_rank_since_stop_ = false;
  const auto is_stuck = [&](const WatchedProcess& process) {
    return is_member(process) && watchdog_.waited(process.pid()) >= job::kStuckSeconds &&
           !causes_.find(communicators_of(process.recording()));
  };
  if (std::ranges::any_of(processes_, is_stuck)) judge_here(true);
  const std::vector<View> views = views_.brief();
  if (!std::ranges::all_of(causes_.open_jobs(views), &job::Job::is_complete)) views_at_stop_ = views_.whole();
  answer_questions();
  follow_round();
}

}  // namespace rollcage::supervise
