#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>

#include "intercept/driver/entry_point.hpp"
#include "support/guest.hpp"
#include "support/mappings.hpp"
#include "tracker/tracker.hpp"

namespace rollcage::intercept::driver {

struct ProcessState {
  static constexpr size_t kDevices = 64;

  static ProcessState& get() { return support::forever<ProcessState>(); }
  ProcessState();

  tracker::Tracker tracker;
  std::array<std::atomic<uint64_t>, kDevices> primary_contexts{};

  // The first cuInit that succeeded, and the process that made it.
  std::atomic<int> initialized_by = 0;
  tracker::Moment first_use;
  bool forked_after_use = false;

  const bool strict;
  const bool faults_can_hide;  // see fence.hpp

  // For each kind: we have called a function that we do not know and that may make one.
  std::array<std::atomic<bool>, tracker::kKinds> may_be_made_unseen{};
  // For each kind: the driver has accepted one that we never saw it make.
  std::array<std::atomic<bool>, tracker::kKinds> was_made_unseen{};
};

// Answers that one thread asks for again and again, kept where no lock is needed.
class ThreadState {
 public:
  static ThreadState& get() { return support::PerThread<ThreadState>::get(); }
  ThreadState();

  struct LiveHandle {
    uint64_t handle = 0;
    uint64_t epoch = 0;
    Kind kind = Kind::context;
    std::shared_ptr<void> note;
  };
  // Null unless it is a live object that serves as this kind. Valid until the next use of this function.
  const LiveHandle* find_live(Kind kind, uint64_t handle) {
    LiveHandle& known = handles_[spread(handle, kHandleBits)];
    const bool current =
        handle != 0 && known.handle == handle && known.epoch == tracker_.objects.epoch(known.kind);
    return current && serves_as(known.kind, kind) ? &known : look_up(kind, handle, known);
  }

  bool is_live_device_memory(uint64_t address) {
    LiveRange& known = ranges_[spread(address, kRangeBits)];
    return (address - known.base < known.size && known.epoch == tracker_.device.epoch()) ||
           look_up(address, known);
  }

  // The part of this thread's stack that is in use, and the heap, both of which can be read.
  struct KnownMemory {
    uint64_t stack_start, stack_end, heap_start, heap_end;

    bool holds(const void* pointer, uint64_t size) const {
      const uint64_t address = word(pointer);
      return (address >= stack_start && address < stack_end && size <= stack_end - address) ||
             (address >= heap_start && address < heap_end && size <= heap_end - address);
    }
  };
  KnownMemory known_memory() const {
    // The rest of the first thread's stack is not mapped yet, and a coroutine is on another.
    const uint64_t here = word(__builtin_frame_address(0));
    return {here >= stack_start_ ? here : stack_end_, stack_end_, heap_start_, word(sbrk(0))};
  }

  // For a call's small arguments, where a system call each would cost more than the launch may. Outside the
  // known memory, a mapping is looked up every time until it has been found sound kTrustAfter times running,
  // and from then on once a millisecond.
  bool can_read(const void* pointer, uint64_t size, uint64_t now) {
    return known_memory().holds(pointer, size) || can_read_mapped(word(pointer), size, now);
  }

  int depth = 0;                     // of driver calls: a profiler's callback can make one inside another
  tracker::Moment context_released;  // when this thread last popped or cleared its context
  CUresult last_failure = CUDA_SUCCESS;
  recorder::Ref last_failure_name = 0;

 private:
  static constexpr uint32_t kTrustAfter = 4096;
  static constexpr int kHandleBits = 7;
  static constexpr int kRangeBits = 6;

  struct LiveRange {
    uint64_t base = 0;
    uint64_t size = 0;
    uint64_t epoch = 0;
  };
  struct SoundMapping {
    support::Mapping mapping;
    uint32_t times = 0;
    uint64_t checked = 0;
  };

  static size_t spread(uint64_t address, int bits) { return address * 0x9e37'79b9'7f4a'7c15 >> (64 - bits); }
  const LiveHandle* look_up(Kind kind, uint64_t handle, LiveHandle& known);
  bool look_up(uint64_t address, LiveRange& known);
  bool can_read_mapped(uint64_t address, uint64_t size, uint64_t now);

  tracker::Tracker& tracker_ = ProcessState::get().tracker;
  uint64_t stack_start_ = 0;
  uint64_t stack_end_ = 0;
  uint64_t heap_start_;
  std::array<LiveHandle, 1 << kHandleBits> handles_;
  std::array<LiveRange, 1 << kRangeBits> ranges_;
  std::array<SoundMapping, 8> mappings_;
  size_t next_mapping_ = 0;
};

// 0 if the thread has none.
uint64_t current_context();

}  // namespace rollcage::intercept::driver
