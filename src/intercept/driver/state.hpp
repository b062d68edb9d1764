#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "intercept/driver/argument_memory.hpp"
#include "intercept/driver/entry_point.hpp"
#include "support/guest.hpp"
#include "support/spread.hpp"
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

  // For each kind: one may have been made that we never saw, perhaps at the address of one that has ended.
  std::array<std::atomic<bool>, tracker::kKinds> made_unseen{};

  void assume_all_made_unseen() {
    for (auto& flag : made_unseen) flag = true;
  }
};

// Null is the driver's to reject, and the default streams always exist.
inline bool is_special(Kind kind, uint64_t handle) {
  return handle <= word(CU_STREAM_PER_THREAD) && (handle == 0 || kind == Kind::stream);
}

// Answers that one thread asks for again and again, kept where no lock is needed.
class ThreadState {
 public:
  static ThreadState& get() { return support::PerThread<ThreadState>::get(); }

  struct LiveHandle {
    uint64_t handle = 0;
    uint64_t epoch = 0;
    Kind kind = Kind::context;
    Kind asked_as = Kind::context;
    uint64_t context = 0;
    uint64_t parent = 0;
    std::shared_ptr<void> note;
  };
  // Null unless it is a live object that serves as this kind. Valid until the next use of this function.
  const LiveHandle* find_live(Kind kind, uint64_t handle) {
    LiveHandle& known = handles_[support::spread(handle, handles_.size())];
    const bool current = handle != 0 && known.handle == handle && known.asked_as == kind &&
                         known.epoch == process.tracker.objects.epoch(known.kind);
    return current ? &known : look_up(kind, handle, known);
  }

  // Whether a handle needs no closer look.
  bool is_sound(Kind kind, uint64_t handle) {
    return is_special(kind, handle) || (!process.forked_after_use && find_live(kind, handle));
  }

  // 0 for a default stream, and where it is not known.
  uint64_t context_of(Kind kind, uint64_t handle) {
    const LiveHandle* live =
        is_special(kind, handle) || process.forked_after_use ? nullptr : find_live(kind, handle);
    return live ? live->context : 0;
  }

  // The live block of device memory that holds the address, if any.
  [[gnu::always_inline]] tracker::Blocks::Sighting sight(uint64_t address) {
    return is_live_device_memory(address) ? known_block(address) : tracker::Blocks::Sighting();
  }
  [[gnu::always_inline]] bool is_live_device_memory(uint64_t address) {
    tracker::Blocks::Sighting& known = known_block(address);
    return known.still_holds(address) || look_up(address, known);
  }
  void remember(uint64_t address, const tracker::Blocks::Sighting& seen) { known_block(address) = seen; }

  ProcessState& process = ProcessState::get();
  int depth = 0;  // of driver calls: a profiler's callback can make one inside another
  ArgumentMemory arguments;
  tracker::Moment context_released;  // when this thread last popped or cleared its context
  CUresult last_failure = CUDA_SUCCESS;
  recorder::Ref last_failure_name = 0;
  std::shared_ptr<const void> last_loss;  // of a context, that this thread has met

 private:
  tracker::Blocks::Sighting& known_block(uint64_t address) {
    return blocks_[support::spread(address, blocks_.size())];
  }
  [[gnu::cold, gnu::noinline]] const LiveHandle* look_up(Kind kind, uint64_t handle, LiveHandle& known);
  [[gnu::cold, gnu::noinline]] bool look_up(uint64_t address, tracker::Blocks::Sighting& known);

  std::array<LiveHandle, 128> handles_;
  std::array<tracker::Blocks::Sighting, 256> blocks_;  // by an address that was asked about
  std::array<tracker::Blocks::Sighting, 64>
      large_blocks_;  // by its 2 MiB page, for arrays carved from a pool
};

// 0 if the thread has none.
inline uint64_t current_context() {
  CUcontext context = nullptr;
  real.cuCtxGetCurrent(&context);
  return word(context);
}

}  // namespace rollcage::intercept::driver
