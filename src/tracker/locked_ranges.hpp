#pragma once

#include <map>

#include "support/guest.hpp"
#include "support/locked_range.hpp"

namespace rollcage::tracker {

// The pages behind each block of registered memory, by its base.
class LockedRanges {
 public:
  void add(uint64_t base, const support::LockedRange& range) {
    const std::lock_guard lock(mutex_);
    ranges_[base] = range;
  }

  support::LockedRange find(uint64_t base) const {
    const std::lock_guard lock(mutex_);
    const auto found = ranges_.find(base);
    return found == ranges_.end() ? support::LockedRange() : found->second;
  }

  void remove(uint64_t base) {
    const std::lock_guard lock(mutex_);
    ranges_.erase(base);
  }

 private:
  mutable support::ForkSafeMutex mutex_;
  std::map<uint64_t, support::LockedRange> ranges_;
};

}  // namespace rollcage::tracker
