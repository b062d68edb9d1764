#include "recorder/collectives.hpp"

#include <map>
#include <unordered_map>
#include <vector>

#include "recorder/store.hpp"
#include "support/guest.hpp"
#include "support/ticks.hpp"

namespace rollcage::recorder {
namespace {

// A forked child has a recording of its own, and cannot use its parent's communicators.
class CollectiveLog {
 public:
  static CollectiveLog& get() { return support::forever<CollectiveLog>(); }

  std::optional<uint32_t> add_communicator(uint64_t id, int rank, int size) {
    Recording& recording = own_recording();
    const std::lock_guard lock(mutex_);
    if (std::exchange(recording_, &recording) != &recording) channels_.clear();
    const uint32_t index = recording.communicator_count;
    if (index == Recording::kCommunicators) {
      recording.lacks_collectives = 1;
      return std::nullopt;
    }
    recording.communicators[index] = {id, rank, size};
    recording.communicator_count = index + 1;
    return index;
  }

  CommunicatorRecord& communicator_at(uint32_t index) { return recording_->communicators[index]; }

  void record(const Collective& collective) {
    const std::lock_guard lock(mutex_);
    write(collective, support::ticks());
  }

  // Capturing the same again and again takes no more room.
  uint32_t keep(const Collective& collective) {
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = places_.try_emplace(
        {key_of(collective), collective.call.signature, collective.call.type, collective.call.site},
        kept_.size());
    if (is_new) kept_.push_back(collective);
    return known->second;
  }

  void replay(std::span<const uint32_t> kept) {
    const uint64_t now = support::ticks();
    const std::lock_guard lock(mutex_);
    for (const uint32_t place : kept) write(kept_[place], now);
  }

 private:
  struct Channel {
    uint32_t index;
    uint64_t digest = 0;
  };

  static uint64_t key_of(const Collective& collective) {
    return uint64_t{collective.communicator} << 34 | uint64_t{static_cast<uint32_t>(collective.kind)} << 32 |
           static_cast<uint32_t>(collective.peer);
  }

  Channel* channel_of(const Collective& collective) {
    const uint64_t key = key_of(collective);
    if (const auto known = channels_.find(key); known != channels_.end()) return &known->second;
    const uint32_t index = recording_->channel_count;
    if (index == Recording::kChannels) {
      recording_->lacks_collectives = 1;
      return nullptr;
    }
    ChannelRecord& record = recording_->channels[index];
    record.communicator = collective.communicator;
    record.kind = collective.kind;
    record.peer = collective.peer;
    recording_->channel_count = index + 1;
    return &(channels_[key] = {index});
  }

  void write(const Collective& collective, uint64_t now) {
    Channel* channel = channel_of(collective);
    if (!channel) return;
    ChannelRecord& counted = recording_->channels[channel->index];
    const uint64_t place = recording_->collective_count.load(std::memory_order_relaxed);
    const uint64_t number = counted.count.load(std::memory_order_relaxed);
    CollectiveRecord& record = recording_->collectives[place % Recording::kCollectives];
    record.stamp.store(0, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // x86 keeps stores in order
    record.entry = {number, channel->digest, channel->index, collective.call};
    record.stamp.store(place + 1, std::memory_order_release);
    channel->digest = next_digest(channel->digest, collective.call.signature);
    counted.latest = now;
    counted.count.store(number + 1, std::memory_order_release);
    recording_->collective_count.store(place + 1, std::memory_order_release);
  }

  support::ForkSafeMutex mutex_;
  Recording* recording_ = nullptr;
  std::unordered_map<uint64_t, Channel> channels_;
  std::vector<Collective> kept_;
  std::map<std::array<uint64_t, 4>, uint32_t> places_;
};

}  // namespace

std::optional<uint32_t> add_communicator(uint64_t id, int rank, int size) {
  return CollectiveLog::get().add_communicator(id, rank, size);
}

CommunicatorRecord& communicator_at(uint32_t index) {
  return CollectiveLog::get().communicator_at(index);
}

void record_collective(const Collective& collective) {
  CollectiveLog::get().record(collective);
}

uint32_t keep_collective(Collective collective) {
  collective.call.in_graph = 1;
  return CollectiveLog::get().keep(collective);
}

void replay_collectives(std::span<const uint32_t> kept) {
  CollectiveLog::get().replay(kept);
}

}  // namespace rollcage::recorder
