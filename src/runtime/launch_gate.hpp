#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>

#include "runtime/forked.hpp"

namespace rollcage::runtime::detail {

// Holds all of a stream's own blocks through one launch call, with one atomic operation where sharing each
// view's block takes two. A block's destructor begins by waiting for the call inside the gate, so a block
// that still had an owner when the call entered stays whole until it leaves. That a later call sees the owner
// gone rests on each side's read-modify-write being a full barrier, as on x86-64.
class LaunchGate {
 public:
  class Pass {
   public:
    explicit Pass(LaunchGate& gate) : gate_(gate) {}
    Pass(const Pass&) = delete;
    ~Pass() { leave(); }

    // False while another thread's launch is inside.
    [[gnu::always_inline]] bool enter() {
      uintptr_t nobody = 0;
      if (!entered_) entered_ = gate_.inside_.compare_exchange_strong(nobody, this_thread());
      return entered_;
    }
    // Comes before anything that could drop a block, or two threads could wait for each other.
    void leave() {
      if (!std::exchange(entered_, false)) return;
      gate_.launches_.store(gate_.launches_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
      gate_.inside_.store(0, std::memory_order_release);
    }

   private:
    LaunchGate& gate_;
    bool entered_ = false;
  };

  void wait_for_launch() {
    const uintptr_t thread = inside_.fetch_add(0);
    // It is this thread's own when a signal handler has called exit().
    if (thread == 0 || thread == this_thread()) return;
    const uint64_t before = launches_;
    // After a fork, the thread that was inside no longer exists.
    for (uint64_t round = 0; inside_ == thread && launches_ == before && !forked; ++round)
      round < kYields ? std::this_thread::yield() : std::this_thread::sleep_for(kNap);
  }

 private:
  // A launch takes microseconds, unless the stream's queue is full.
  static constexpr uint64_t kYields = 200;
  static constexpr std::chrono::microseconds kNap{200};

  static uintptr_t this_thread() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

  std::atomic<uintptr_t> inside_ = 0;
  std::atomic<uint64_t> launches_ = 0;
};

}  // namespace rollcage::runtime::detail
