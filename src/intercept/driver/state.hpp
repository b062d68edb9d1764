#pragma once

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
  const LiveHandle* find_live(Kind kind, uint64_t handle);

  bool is_live_device_memory(uint64_t address);

  // For a call's small arguments, where a system call each would cost more than the launch may. The stack and
  // the heap are known. Another mapping is looked up every time until it has been found sound kTrustAfter
  // times running, and from then on once a millisecond.
  bool can_read(const void* pointer, uint64_t size, uint64_t now);

  int depth = 0;                     // of driver calls: a profiler's callback can make one inside another
  tracker::Moment context_released;  // when this thread last popped or cleared its context
  CUresult last_failure = CUDA_SUCCESS;
  recorder::Ref last_failure_name = 0;

 private:
  static constexpr uint32_t kTrustAfter = 4096;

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

  bool can_read_mapped(uint64_t address, uint64_t size, uint64_t now);

  tracker::Tracker& tracker_ = ProcessState::get().tracker;
  uint64_t stack_start_ = 0;
  uint64_t stack_end_ = 0;
  std::array<LiveHandle, 128> handles_;
  std::array<LiveRange, 16> ranges_;
  std::array<SoundMapping, 8> mappings_;
  size_t next_mapping_ = 0;
};

// 0 if the thread has none.
uint64_t current_context();

}  // namespace rollcage::intercept::driver
