#pragma once

#include <algorithm>
#include <utility>

#include "support/ticks.hpp"

namespace rollcage::fence {

// Time for checks that could wait. It grows as a share of the time that passes, so a short or slow program
// has every check made at once, and a busy one pays no more than that share.
class Allowance {
 public:
  // It starts with `first_seconds`, and later saves no more than `most_seconds`.
  Allowance(double share, double most_seconds, double first_seconds)
      : share_(share), most_(most_seconds), left_(first_seconds) {}

  // What costs more than the most is allowed when that has been saved, and leaves a debt.
  bool spend(double seconds) {
    const uint64_t now = support::ticks();
    const double earned = share_ * support::seconds_between(std::exchange(counted_, now), now);
    left_ = std::min(std::max(most_, left_), left_ + earned);
    if (left_ < std::min(seconds, most_)) return false;
    left_ -= seconds;
    return true;
  }

 private:
  double share_;
  double most_;
  double left_;
  uint64_t counted_ = support::ticks();
};

}  // namespace rollcage::fence
