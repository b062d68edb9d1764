#include "reduce/search.hpp"

#include <algorithm>
#include <deque>
#include <thread>

namespace rollcage::reduce {

// A place in a sweep: the run of `width` changes that ends at `end`.
struct Cursor {
  size_t width = 0;
  size_t end = 0;

  size_t begin() const { return end - std::min(width, end); }
  // Where the sweep goes on, in a plan that now has `count` changes. The width is 0 when it is over.
  Cursor next(size_t count) const {
    if (const size_t rest = std::min(begin(), count); rest > 0) return {width, rest};
    const size_t widest = std::min(width, count + 1);
    return {widest > 1 && count > 0 ? (widest + 1) / 2 : 0, count};
  }
};

struct Search::Attempt {
  Specimen candidate;
  std::string key;
  Cursor cursor;
  bool fails = false;
  std::string breakdown;
  std::jthread thread;  // last, so that it is stopped and joined before the rest goes
};

Search::Search(Specimen specimen, Oracle oracle, int jobs, Observer observer)
    : best_(std::move(specimen)), oracle_(std::move(oracle)), jobs_(jobs), observer_(std::move(observer)) {}

void Search::set_criterion(Criterion criterion) {
  criterion_ = std::move(criterion);
  rejected_.clear();
}

void Search::judge(Attempt& attempt, const Cancelled& abandoned) {
  Trial trial = criterion_.trial;
  trial.cancelled = [&] { return abandoned() || criterion_.trial.cancelled(); };
  const auto fails_within = [&](int attempts) {
    for (; attempts > 0 && !trial.cancelled(); --attempts) {
      ++runs_;
      const Failure failure = oracle_(attempt.candidate, trial);
      if (criterion_.failure.matches(failure)) return true;
      if (failure.kind != Failure::Kind::not_run) continue;
      attempt.breakdown = failure.cause;
      break;
    }
    return false;
  };
  // A flaky failure must show twice, or luck would lead the search to inputs that hardly ever fail.
  const int attempts = criterion_.attempts;
  attempt.fails = fails_within(attempts) && (attempts == 1 || fails_within(2 * attempts));
}

bool Search::conclude(Attempt& attempt) {
  if (!attempt.breakdown.empty()) breakdown_ = attempt.breakdown;
  if (!attempt.fails) rejected_.insert(attempt.key);
  observer_(*this, false);
  return attempt.fails;
}

bool Search::still_fails(const Specimen& candidate) {
  Attempt attempt{candidate, fingerprint(candidate).hex()};
  if (stopped() || rejected_.contains(attempt.key)) return false;
  judge(attempt, [] { return false; });
  return conclude(attempt);
}

int Search::steadiness(const Specimen& candidate, int most) {
  int streak = 0;
  for (; streak < most && !stopped(); ++streak) {
    ++runs_;
    const Failure failure = oracle_(candidate, criterion_.trial);
    if (failure.disguised || !criterion_.failure.matches(failure)) break;
  }
  return streak;
}

bool Search::adopt(Specimen candidate) {
  if (!still_fails(candidate)) return false;
  best_ = std::move(candidate);
  observer_(*this, true);
  return true;
}

bool Search::sweep(const std::function<Plan(const Specimen&)>& plan_for) {
  bool improved = false;
  Plan plan = plan_for(best_);
  std::string best_key = plan.count > 0 ? fingerprint(best_).hex() : "";
  std::deque<Attempt> running;
  for (Cursor cursor{plan.count, plan.count}; !stopped();) {
    // Each is started on the guess that those before it will be rejected.
    for (; cursor.width > 0 && running.size() < jobs_; cursor = cursor.next(plan.count)) {
      Specimen candidate = plan.apply(cursor.begin(), cursor.end);
      std::string key = fingerprint(candidate).hex();
      if (key == best_key || rejected_.contains(key)) continue;
      Attempt& attempt = running.emplace_back(Attempt{std::move(candidate), std::move(key), cursor});
      attempt.thread = std::jthread([this, &attempt](const std::stop_token& token) {
        judge(attempt, [&] { return token.stop_requested(); });
      });
    }
    if (running.empty()) break;
    running.front().thread.join();
    Attempt first = std::move(running.front());
    running.pop_front();
    if (!conclude(first)) continue;
    for (Attempt& outdated : running) outdated.thread.request_stop();
    running.clear();
    best_ = std::move(first.candidate);
    best_key = first.key;
    plan = plan_for(best_);
    cursor = first.cursor.next(plan.count);
    improved = true;
    observer_(*this, true);
  }
  return improved;
}

}  // namespace rollcage::reduce
