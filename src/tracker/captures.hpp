#pragma once

#include <atomic>
#include <unordered_map>

#include "support/guest.hpp"
#include "tracker/life.hpp"

namespace rollcage::tracker {

// Which streams are being captured into a graph, worked out without asking the driver, since a question can
// itself break a capture.
class Captures {
 public:
  void begin(uint64_t stream);
  void end(uint64_t stream);
  // A stream joins a capture by waiting for an event that was recorded in it.
  void record(uint64_t event, uint64_t stream);
  void wait(uint64_t stream, uint64_t event);

  bool any() const { return any_.load(std::memory_order_acquire); }
  bool holds(uint64_t stream) const;

 private:
  mutable support::ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, uint64_t>
      origins_;  // of each stream and event: the stream that began its capture
  std::atomic<bool> any_ = false;
};

}  // namespace rollcage::tracker
