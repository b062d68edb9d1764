#include "intercept/driver/stream_order.hpp"

#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "cuda/codes.hpp"
#include "cuda/driver.hpp"
#include "recorder/writer.hpp"
#include "support/peek.hpp"

namespace rollcage::intercept::driver {
namespace {

using recorder::Lane;
using recorder::QueuedRecord;

// With CUDA_LAUNCH_BLOCKING, a launch returns its own fault. After any other failure, its stream may be gone.
bool may_have_run(CUresult result) {
  if (!cuda::is_kernel_fault(result)) return result == CUDA_SUCCESS;
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  return blocking && std::atoi(blocking) != 0;
}

// There is an order for each lane, and none is ever freed.
class AllOrders {
 public:
  static AllOrders& get() { return support::forever<AllOrders>(); }

  // `serial` tells apart the streams or contexts that have had one handle. `thread` is given for a per-thread
  // stream.
  StreamOrder* find(uint64_t context, uint64_t stream, uint64_t serial, bool is_tracked,
                    const std::shared_ptr<const int>& thread) {
    const std::lock_guard claiming(claiming_);
    {
      const std::lock_guard lock(mutex_);
      const auto found = live_.find({context, stream});
      if (found != live_.end() && found->second.serial == serial && found->second.thread.lock() == thread)
        return found->second.order;
      retire_if([&](const Key& key, const Live& live) {
        return key == Key(context, stream) || (live.is_per_thread && live.thread.expired());
      });
    }
    Lane* lane = recorder::claim_lane(context, stream);
    if (!lane) return nullptr;
    const std::lock_guard lock(mutex_);
    StreamOrder& order = orders_[lane];
    order.start(*lane, is_tracked);
    live_[{context, stream}] = {&order, serial, thread, thread != nullptr};
    return &order;
  }

  void note_wait(uint64_t context, uint64_t started, uint64_t ended) {
    const std::lock_guard lock(mutex_);
    for (auto& [lane, order] : orders_) {
      if (lane->state != Lane::State::unused && lane->context == context) order.note_wait(started, ended);
    }
  }

  void forget(uint64_t handle, uint64_t before) {
    const std::lock_guard lock(mutex_);
    retire_if([&](const Key& key, const Live& live) {
      return (key.first == handle || key.second == handle) && live.serial < before;
    });
    for (auto& [lane, order] : orders_) {
      if (lane->context == handle && lane->state == Lane::State::destroyed) lane->state = Lane::State::unused;
    }
  }

 private:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Live {
    StreamOrder* order;
    uint64_t serial;
    std::weak_ptr<const int> thread;
    bool is_per_thread;
  };

  template <class Ended>
  void retire_if(Ended has_ended) {
    std::erase_if(live_, [&](const auto& entry) {
      if (!has_ended(entry.first, entry.second)) return false;
      entry.second.order->lane().state = Lane::State::destroyed;
      return true;
    });
  }

  // A forked child cannot come to these, since its driver does not work.
  std::mutex claiming_;
  std::mutex mutex_;
  std::map<Key, Live> live_;
  std::map<Lane*, StreamOrder> orders_;
};

}  // namespace

// One that we did not see being made can end unseen too, so its structures may not be read.
void StreamOrder::start(Lane& lane, bool is_tracked) {
  lane_ = &lane;
  status_.reset();
  searches_left_ = is_tracked ? kSearches : 0;
  holder_ = Holder::none;
  stalled_ = false;
  intrusions_ = waits_ = 0;
}

bool StreamOrder::find_status() {
  if (searches_left_ == 0) return false;
  --searches_left_;
  const support::Uncancellable uncancellable;
  const bool per_thread =
      lane_->stream != recorder::kLegacyStream && recorder::is_default_stream(lane_->stream);
  status_ =
      cuda::StreamStatus::find(per_thread ? cuda::word(CU_STREAM_PER_THREAD) : lane_->stream, lane_->context);
  return status_.has_value();
}

bool StreamOrder::wait_for_turn(recorder::CallRecord& call, Holder as) {
  const uint64_t start = support::ticks();
  const auto is_patient = [&] {
    return !stalled_ &&
           support::seconds_between(start, support::ticks()) < (holder_ == Holder::copy ? 0.0002 : 0.002);
  };
  bool holds = false;
  while (!holds && is_patient()) {
    sched_yield();
    holds = holder_ == Holder::none && try_to_hold(as);
  }
  if (!holds) {
    stalled_ = true;
    intrusions_ += kIntrusion;
  }
  call.started = support::ticks();  // so that a stream's calls begin in its order
  return holds;
}

void StreamOrder::end_unusual_kernel(const Turn& turn, CUresult result) noexcept {
  stamp_if_alone(turn, result == CUDA_SUCCESS ? kernel_ticket(turn) : cuda::Ticket(), result);
  end(turn);
}

void StreamOrder::end_without_ticket(const Turn& turn, CUresult result) noexcept {
  const bool ran = may_have_run(result);
  const cuda::Ticket ticket = ran && result != CUDA_SUCCESS ? kernel_ticket(turn) : cuda::Ticket();
  if (ticket && was_alone(turn)) return stamp(*turn.queued, ticket);
  turn.queued->failed = !ran;
  turn.queued->ended = support::ticks();
}

void StreamOrder::end_graph(const Turn& turn, CUresult result, const Graph& graph) noexcept {
  const bool succeeded = result == CUDA_SUCCESS;
  cuda::Ticket ticket;
  try {
    if (turn.holds && succeeded && (status_ || find_status()))
      ticket = status_->graph_ticket(graph.generation);
  } catch (const std::exception&) {
    ticket = {};
  }
  turn.queued->failed = !may_have_run(result);
  using enum QueuedRecord::Trust;
  const bool is_own = succeeded && was_alone(turn);
  turn.queued->trust = !is_own || !graph.version.ends_in_kernels ? nothing
                       : graph.version.only_kernels              ? all
                                                                 : once_begun;
  turn.queued->ended = support::ticks();
  stamp(*turn.queued, ticket);
  end(turn);
}

void StreamOrder::end_copy(const Turn& turn, bool succeeded, const recorder::CallRecord& call,
                           uint32_t thread) noexcept {
  const cuda::Ticket ticket = succeeded ? kernel_ticket(turn) : cuda::Ticket();
  if (ticket && was_alone(turn)) stamp(recorder::queue(*lane_, call, thread, 0), ticket);
  end(turn);
}

void StreamOrder::note_wait(uint64_t started, uint64_t ended) noexcept {
  const uint64_t count = lane_->count;
  if (count == 0 || holder_ != Holder::none || static_cast<uint32_t>(intrusions_) != 0) return;
  const QueuedRecord& last = lane_->work[(count - 1) % Lane::kDepth];
  if (lane_->waited > last.started) return;
  // Another thread's launch may have come just too late for the wait.
  const bool own = last.thread == recorder::Writer::of_this_thread().thread();
  if (!own && support::seconds_between(std::max(last.started, last.ended), started) < 0.1) return;
  lane_->wait_ended = ended;
  lane_->waited = started;

  // Reading the word takes a system call, so after the first waits only one in 64 does.
  const uint64_t waits = waits_.load(std::memory_order_relaxed);
  waits_.store(waits + 1, std::memory_order_relaxed);
  if (!own || !last.kernel || !last.word || lane_->state != Lane::State::live ||
      (waits >= 64 && waits % 64 != 0))
    return;
  const support::Uncancellable uncancellable;
  const uint32_t finished = last.finished;
  const auto shows_the_end = [&, word = last.word] {
    const auto value = support::peek_device_word(word);
    return value && *value >= finished && (finished - *value) % 4 <= 1;
  };
  if (!shows_the_end() && !recorder::lanes_are_doubted() && (usleep(1000), !shows_the_end()))
    recorder::doubt_lanes("the driver's record of launches was wrong after a wait");
}

StreamOrder* StreamOrders::look_up(uint64_t context, uint64_t stream) {
  if (stream == 0 || context == 0) return nullptr;
  const bool is_default = recorder::is_default_stream(stream);
  const auto owner = objects_.find(is_default ? context : stream);
  StreamOrder* order = AllOrders::get().find(
      context, stream, owner ? owner->serial : 0, owner && !owner->ended && owner->created.call,
      is_default && stream != recorder::kLegacyStream ? alive_ : nullptr);
  if (!order) recorder::doubt_lanes("more than 512 streams have been in use at once");
  return order;
}

StreamOrder* StreamOrders::renew(Known& known, const recorder::CallRecord& call, uint64_t epoch) {
  known = {call.stream, call.context, epoch, look_up(call.context, call.stream)};
  return known.order;
}

void StreamOrders::note_wait(const recorder::CallRecord& call) {
  if (call.event) return;
  if (call.stream == 0) return AllOrders::get().note_wait(call.context, call.started, support::ticks());
  if (StreamOrder* order = of(call)) order->note_wait(call.started, support::ticks());
}

void StreamOrders::forget(uint64_t handle, uint64_t before) {
  AllOrders::get().forget(handle, before);
}

}  // namespace rollcage::intercept::driver
