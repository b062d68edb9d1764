#pragma once

#include <algorithm>
#include <utility>

#include "support/ticks.hpp"

namespace rollcage::fence {

// Time for checks that could wait. It grows as a share of the time that passes, so a short or slow program
// has every check made at once, and a busy one pays no more than that share.
class Allowance {
 public:
  Allowance(double share, double most_seconds) : share_(share), most_(most_seconds), left_(most_seconds) {}

  // What costs more than the most is allowed when that has been saved, and leaves a debt.
  bool spend(double seconds) {
    const uint64_t now = support::ticks();
    left_ = std::min(most_, left_ + share_ * support::seconds_between(std::exchange(counted_, now), now));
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
