// The part of JobWatch that asks and answers in the shared folder.

#include "supervise/job_watch.hpp"
#include "support/ticks.hpp"

namespace rollcage::supervise {
namespace {

namespace job = diagnose::job;

// For the next answer. A file server may be slow to show it, but SIGKILL may be near.
constexpr double kSecondsForAnswer = 5;
constexpr double kSecondsForUrgentAnswer = 1.5;
constexpr double kSecondsForOutcome = 30;
constexpr double kSecondsForUrgentOutcome = 4;
// After a signal to stop, for the question of a supervisor whose rank is waiting for ours.
constexpr double kSecondsOfLingering = 0.5;

}  // namespace

// The signal may have ended them since.
std::vector<job::View> JobWatch::views_for_others() const {
  const bool is_fresh = stopped_at_ && support::seconds_since(*stopped_at_) < job::kStuckSeconds;
  return !views_at_stop_.empty() && (is_fresh || has_lost_rank_since_stop_) ? views_at_stop_ : views_.whole();
}

void JobWatch::answer_questions() {
  asked_at_ = support::ticks();
  const std::vector<Round> rounds = folder_->new_questions();
  if (rounds.empty()) return;
  const std::vector<View> views = views_for_others();
  for (const View& view : views) {
    for (const job::Channel& channel : view.channels) communicators_.insert(channel.communicator);
  }
  for (const Round round : rounds) {
    folder_->answer(round, views);
    answered_.push_back({round, asked_at_});
  }
}

void JobWatch::need_others(bool is_urgent) {
  if (!need_ || is_urgent) need_ = {support::ticks(), is_urgent};
  for (const WatchedProcess& process : processes_)
    communicators_.merge(communicators_of(process.recording()));
}

void JobWatch::follow_round() {
  std::erase_if(answered_, [&](const Answered& answered) {
    const auto bytes = folder_->outcome(answered.round);
    if (!bytes) return support::seconds_since(answered.tick) > kSecondsForOutcome;
    const Outcome outcome = outcome_from(*bytes);
    for (const Cause& cause : outcome.causes) {
      if (have_in_common(communicators_, cause.communicators)) causes_.learn(cause);
    }
    const Cause* cause = causes_.find(communicators_);
    if (need_ && have_in_common(communicators_, outcome.judged) &&
        (!need_->is_urgent || answered.tick > need_->since || (cause && cause->is_error)))
      need_.reset();
    return true;
  });
  if (asking_) return collect_answers();
  if (!need_) return;
  if (need_->is_urgent && support::seconds_since(need_->since) > kSecondsForUrgentOutcome)
    return need_.reset();
  if (!answered_.empty()) return;
  const auto round = folder_->ask();
  // If it cannot be written, our own views are all that there will be.
  if (!round && support::seconds_since(need_->since) < kSecondsForUrgentAnswer) return;
  asking_ = {round.value_or(0), support::ticks(), views_for_others(), *need_};
  need_.reset();
  collect_answers();
}

void JobWatch::collect_answers() {
  if (folder_->collect(asking_->round, asking_->views)) asking_->last_news = support::ticks();
  const auto lacks_members = [&](const job::Job& found) {
    return have_in_common(found.communicators, communicators_) && !found.is_complete();
  };
  const bool is_urgent = asking_->need.is_urgent || (need_ && need_->is_urgent);
  const bool is_complete = std::ranges::none_of(causes_.open_jobs(asking_->views), lacks_members);
  if (!is_complete &&
      support::seconds_since(asking_->last_news) < (is_urgent ? kSecondsForUrgentAnswer : kSecondsForAnswer))
    return;
  const Asking asked = *std::exchange(asking_, std::nullopt);
  const Outcome outcome = judge(is_complete ? asked.views : with_strangers(asked.views, true), true);
  if (asked.round != 0) folder_->close(asked.round, to_bytes(outcome));
  if (const Cause* cause = causes_.find(communicators_); cause && cause->is_error) need_.reset();
}

bool JobWatch::is_awaited() const {
  // mpirun kills the rest as soon as one has left.
  return need_ || asking_ ||
         (!views_at_stop_.empty() &&
          support::seconds_since(*stopped_at_) <
              (answered_.empty() ? kSecondsOfLingering : kSecondsForUrgentOutcome));
}

}  // namespace rollcage::supervise
