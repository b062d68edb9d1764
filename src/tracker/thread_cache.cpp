#include "tracker/thread_cache.hpp"

namespace rollcage::tracker {

const ThreadCache::LiveHandle* ThreadCache::look_up(Kind kind, uint64_t handle, LiveHandle& known) {
  // The epoch is read first, so that an ending after the look-up is not missed.
  const uint64_t epoch = tracker_.objects.epoch(kind);
  auto object = tracker_.objects.find(handle, kind);
  if (!object || object->ended || !serves_as(object->kind, kind)) return nullptr;
  known = {handle,         epoch,           object->kind,   kind,
           object->device, object->context, object->parent, std::move(object->note)};
  return &known;
}

bool ThreadCache::look_up(uint64_t address, Blocks::LiveBlock& known) {
  Blocks::LiveBlock& near = large_blocks_[support::spread(address >> 21, large_blocks_.size())];
  const Blocks::LiveBlock seen = near.still_holds(address) ? near : tracker_.device.find_live(address);
  if (seen) known = near = seen;
  return static_cast<bool>(seen);
}

}  // namespace rollcage::tracker
