#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>

#include "runtime/driver.hpp"

namespace rollcage::runtime::detail {

// Holds all of a stream's own blocks through one launch call, with one atomic operation where sharing each
// view's block takes two. A block's destructor begins by waiting for the call inside the gate, so a block
// that still had an owner when the call entered stays whole until it leaves.
class LaunchGate {
 public:
  class Pass {
   public:
    explicit Pass(LaunchGate& gate) : gate_(gate) {}
    Pass(const Pass&) = delete;
    ~Pass() { leave(); }

    // False while another thread's launch is inside.
    [[gnu::always_inline]] bool enter() {
      if (turn_ != 0) return true;
      uint64_t before = gate_.turn_.load(std::memory_order_relaxed) & ~kInside;
      if (gate_.turn_.compare_exchange_strong(before, before | kInside, std::memory_order_acq_rel))
        turn_ = before | kInside;
      return turn_ != 0;
    }
    // Comes before anything that could drop a block, or that block would wait for it.
    void leave() {
      if (turn_ != 0) gate_.turn_.store(std::exchange(turn_, 0) + 1, std::memory_order_release);
    }

   private:
    LaunchGate& gate_;
    uint64_t turn_ = 0;
  };

  void wait_for_launch() {
    // It is a write, so that a launch that enters later sees all that came before it.
    const uint64_t seen = turn_.fetch_add(0, std::memory_order_acq_rel);
    // After a fork, the thread that was inside no longer exists.
    while ((seen & kInside) && turn_.load(std::memory_order_acquire) == seen && !forked)
      std::this_thread::yield();
  }

 private:
  static constexpr uint64_t kInside = 1;
  std::atomic<uint64_t> turn_ = 0;
};

}  // namespace rollcage::runtime::detail
