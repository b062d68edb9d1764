#pragma once

#include <cstring>

#include "recorder/layout.hpp"

// Writes the recording's lanes.
namespace rollcage::recorder {

// A lane that no stream has, or null if there is none. One thread at a time may call this.
Lane* claim_lane(uint64_t context, uint64_t stream);

// Copies a call that queues work into its stream's lane. Any thread may.
[[gnu::always_inline]] inline QueuedRecord& queue(Lane& lane, const CallRecord& call, uint32_t thread,
                                                  uint64_t code) {
  const uint64_t place = lane.count.fetch_add(1, std::memory_order_acq_rel) % Lane::kDepth;
  prepare_to_write(lane.work[place + 1 < Lane::kDepth ? place + 1 : 0]);
  QueuedRecord& queued = lane.work[place];
  queued.started = call.started;
  queued.site = call.site;
  queued.word = queued.ended = 0;
  queued.code = code;
  queued.thread = thread;
  queued.entry = call.entry;
  queued.kernel = call.kernel;
  queued.failed = 0;
  queued.trust = QueuedRecord::Trust::all;
  std::memcpy(queued.arguments, call.arguments, sizeof queued.arguments);
  return queued;
}

// From now on the lanes are not believed. The first reason is kept.
void doubt_lanes(const char* reason) noexcept;
bool lanes_are_doubted() noexcept;

}  // namespace rollcage::recorder
