#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "reduce/oracle.hpp"

namespace rollcage::reduce {

// When a candidate counts as failing in the same way.
struct Criterion {
  Failure failure;
  Trial trial;
  int attempts = 1;  // more for a failure that comes and goes
};

// The changes that could be made to a specimen, any run of which can be made together.
struct Plan {
  size_t count = 0;
  std::function<Specimen(size_t begin, size_t end)> apply;
};

// The one search engine. It tries candidates side by side but takes their verdicts in order, so that for a
// steady failure the result does not depend on timing or on the number of cores.
class Search {
 public:
  // Called after each verdict, on the caller's thread.
  using Observer = std::function<void(const Search&, bool improved)>;

  Search(Specimen specimen, Oracle oracle, int jobs, Observer observer);

  const Specimen& best() const { return best_; }
  size_t runs() const { return runs_; }
  // What is being tried, for a display of progress.
  std::string_view activity;

  // Forgets earlier verdicts.
  void set_criterion(Criterion criterion);
  const Criterion& criterion() const { return criterion_; }
  // Whether it was cancelled, or the oracle broke down.
  bool stopped() const { return !breakdown_.empty() || criterion_.trial.cancelled(); }
  const std::string& breakdown() const { return breakdown_; }

  // Makes as many of a plan's changes as it can: all at once, then by halves down to single ones, from the
  // end backwards so that uses go before definitions. Returns whether it made any.
  bool sweep(const std::function<Plan(const Specimen&)>& plan_for);

  bool still_fails(const Specimen& candidate);
  // In how many runs in a row, up to `most`, the candidate fails by the very signal that the original did.
  int steadiness(const Specimen& candidate, int most);
  // Makes the candidate the best if it still fails.
  bool adopt(Specimen candidate);

 private:
  struct Attempt;
  void judge(Attempt& attempt, const Cancelled& abandoned);
  bool conclude(Attempt& attempt);

  Specimen best_;
  Oracle oracle_;
  size_t jobs_;
  Observer observer_;
  Criterion criterion_;
  std::set<std::string> rejected_;
  std::atomic<size_t> runs_ = 0;
  std::string breakdown_;
};

}  // namespace rollcage::reduce
