#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "cuda/stream_status.hpp"
#include "recorder/lanes.hpp"
#include "support/spread.hpp"
#include "support/ticks.hpp"
#include "tracker/thread_cache.hpp"

// Gives each launch its ticket, and its place in its stream's lane of the recording.
//
// The driver keeps only a stream's latest ticket, so threads that share a stream take turns from before a
// call until its ticket has been read. The driver makes them do much the same. But a call can block there, so
// a thread goes ahead after 2 ms, or 0.2 ms behind a copy, and the calls that overlap get no ticket.
namespace rollcage::intercept::driver {

class StreamOrder {
 public:
  // What one call needs from before the driver is called until after.
  struct Turn {
    StreamOrder* order = nullptr;  // null for a call that has none
    recorder::QueuedRecord* queued = nullptr;
    uint64_t intrusions = 0;
    bool holds = false;
  };
  struct Graph {
    tracker::Executable::Version version;
    uint64_t generation = 0;  // as for cuda::StreamStatus
  };

  void start(recorder::Lane& lane, bool is_tracked);

  enum class Holder : uint8_t { none, copy, other };

  // For any call that puts something in the stream's order.
  [[gnu::always_inline]] Turn begin(recorder::CallRecord& call, Holder as) {
    bool holds = try_to_hold(as);
    if (!holds) [[unlikely]]
      holds = wait_for_turn(call, as);
    return {this, nullptr, intrusions_.load(), holds};
  }
  // A launch is on record before it is made, since it can fault before its call has returned.
  [[gnu::always_inline]] Turn begin_launch(recorder::CallRecord& call, uint32_t thread, uint64_t code) {
    Turn turn = begin(call, Holder::other);
    turn.queued = &recorder::queue(*lane_, call, thread, code);
    return turn;
  }

  // One of these ends each turn.
  [[gnu::always_inline]] void end_kernel(const Turn& turn, CUresult result) noexcept {
    if (result != CUDA_SUCCESS || !turn.holds || !status_) [[unlikely]]
      return end_unusual_kernel(turn, result);
    stamp_if_alone(turn, kernel_ticket(turn), result);
    end(turn);
  }
  void end_graph(const Turn& turn, CUresult result, const Graph& graph) noexcept;
  // A copy or set on the device may run as a kernel, and is then recorded as one.
  void end_copy(const Turn& turn, bool succeeded, const recorder::CallRecord& call, uint32_t thread) noexcept;
  [[gnu::always_inline]] void end(const Turn& turn) noexcept {
    if (turn.holds) [[likely]] {
      stalled_.store(false, std::memory_order_relaxed);
      holder_.store(Holder::none, std::memory_order_release);
    } else {
      --intrusions_;
    }
  }

  // Call after a wait for all of the stream's work has succeeded. It also tests what we believe.
  void note_wait(uint64_t started, uint64_t ended) noexcept;

  recorder::Lane& lane() const { return *lane_; }

 private:
  // What a stream is first given may leave too little to know its structures by.
  static constexpr uint8_t kSearches = 4;
  // The lower half of `intrusions_` counts the calls that are going ahead now, and the upper all that have.
  static constexpr uint64_t kIntrusion = (uint64_t{1} << 32) + 1;

  [[gnu::always_inline]] bool try_to_hold(Holder as) {
    Holder none = Holder::none;
    return holder_.compare_exchange_strong(none, as, std::memory_order_acquire);
  }
  [[gnu::always_inline]] bool was_alone(const Turn& turn) const {
    return turn.holds && static_cast<uint32_t>(turn.intrusions) == 0 && intrusions_ == turn.intrusions;
  }
  [[gnu::always_inline]] static void stamp(recorder::QueuedRecord& queued, cuda::Ticket ticket) {
    queued.finished = ticket.finished;
    std::atomic_ref(queued.word).store(ticket.word, std::memory_order_release);
  }
  [[gnu::always_inline]] cuda::Ticket kernel_ticket(const Turn& turn) noexcept try {
    if (!turn.holds || (!status_ && !find_status())) [[unlikely]]
      return {};
    return status_->kernel_ticket();
  } catch (const std::exception&) {
    return {};
  }

  [[gnu::always_inline]] void stamp_if_alone(const Turn& turn, cuda::Ticket ticket,
                                             CUresult result) noexcept {
    if (!ticket || !was_alone(turn)) [[unlikely]]
      return end_without_ticket(turn, result);
    stamp(*turn.queued, ticket);
  }

  [[gnu::noinline]] void end_unusual_kernel(const Turn& turn, CUresult result) noexcept;
  [[gnu::noinline]] bool wait_for_turn(recorder::CallRecord& call, Holder as);
  [[gnu::noinline]] void end_without_ticket(const Turn& turn, CUresult result) noexcept;
  bool find_status();

  std::atomic<Holder> holder_ = Holder::none;
  std::atomic<bool> stalled_ = false;  // the holder has outlasted someone's patience
  uint8_t searches_left_ = 0;
  std::atomic<uint64_t> intrusions_ = 0;
  recorder::Lane* lane_ = nullptr;
  std::optional<cuda::StreamStatus> status_;  // the holder's alone
  std::atomic<uint64_t> waits_ = 0;
};

// One thread's way to the order of each stream.
class StreamOrders {
 public:
  explicit StreamOrders(const tracker::Tracker& tracker) : objects_(tracker.objects) {}

  // Of the call's stream. Null if it has none, or there is no room.
  [[gnu::always_inline]] StreamOrder* of(const recorder::CallRecord& call) {
    Known& known = known_[support::spread(call.stream, known_.size())];
    const uint64_t epoch = objects_.epoch(tracker::Kind::stream) + objects_.epoch(tracker::Kind::context);
    if (((known.stream ^ call.stream) | (known.context ^ call.context) | (known.epoch ^ epoch)) != 0)
        [[unlikely]]
      return renew(known, call, epoch);
    return known.order;
  }

  // Call after any wait or poll has succeeded.
  void note_wait(const recorder::CallRecord& call);
  // Call when a stream or a context has ended. `before` is as for the tracker.
  static void forget(uint64_t handle, uint64_t before);

 private:
  struct Known {
    uint64_t stream = 0;
    uint64_t context = 0;
    uint64_t epoch = 0;
    StreamOrder* order = nullptr;
  };

  [[gnu::noinline]] StreamOrder* renew(Known& known, const recorder::CallRecord& call, uint64_t epoch);
  StreamOrder* look_up(uint64_t context, uint64_t stream);

  const tracker::Objects& objects_;
  std::array<Known, 64> known_;
  std::shared_ptr<const int> alive_ = std::make_shared<const int>();  // its per-thread streams end with it
};

}  // namespace rollcage::intercept::driver
