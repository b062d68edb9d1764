#pragma once

#include <atomic>
#include <functional>

#include "tracker/blocks.hpp"

namespace rollcage::tracker {

// How much device memory each call site has held, sampled at allocations. Samples grow rarer as the process
// ages, so they take a bounded room and a 500th of its time at most.
class MemoryHistory {
 public:
  bool is_due(uint64_t tick) const { return tick >= due_.load(std::memory_order_relaxed); }
  void sample(const Blocks& blocks);
  // The next allocation is to count as due.
  void hasten() { due_ = 0; }

  // The tick of the first sample, or 0.
  uint64_t began() const;
  // What the chosen sites held at `count` evenly spaced times, from the first sample up to `until`. The
  // lesser sites of a sample are kept together as site 0.
  std::vector<uint64_t> series(int device, const std::function<bool(uint64_t site)>& is_chosen, size_t count,
                               uint64_t until) const;

 private:
  struct Holding {
    int device;
    uint64_t site;
    uint64_t bytes;
  };
  struct Sample {
    uint64_t tick;
    std::vector<Holding> holdings;
  };

  std::atomic<uint64_t> due_ = 0;
  mutable std::mutex mutex_;  // a forked child allocates nothing
  uint64_t next_ = 0;
  std::vector<Sample> samples_;
};

}  // namespace rollcage::tracker
