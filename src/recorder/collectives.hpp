#pragma once

#include <optional>

#include "recorder/layout.hpp"

// Writes NCCL's calls into the recording. Any thread may call these.
namespace rollcage::recorder {

// What the members of a channel must agree on has been hashed into `signature`.
constexpr uint64_t next_digest(uint64_t digest, uint64_t signature) {
  const uint64_t mixed = (digest ^ signature) * 0x9e37'79b9'7f4a'7c15;
  return mixed ^ mixed >> 29;
}

// `id` is the same in every member. The rank is -1 and the size 0 until they are known. Nothing if there is
// no room, which the recording then says.
std::optional<uint32_t> add_communicator(uint64_t id, int rank, int size);
CommunicatorRecord& communicator_at(uint32_t index);

struct Collective {
  uint32_t communicator;
  ChannelRecord::Kind kind;
  int peer;
  CollectiveCall call;
};

// Gives it the next number of its channel.
void record_collective(const Collective& collective);

// For one that has been captured: a number by which each launch of its graph records it.
uint32_t keep_collective(Collective collective);
void replay_collectives(std::span<const uint32_t> kept);

}  // namespace rollcage::recorder
