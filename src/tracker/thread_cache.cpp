#include "tracker/thread_cache.hpp"

namespace rollcage::tracker {

const ThreadCache::LiveHandle* ThreadCache::look_up(Kind kind, uint64_t handle) {
  // The epoch is read first, so that an ending after the look-up is not missed.
  const uint64_t epoch = tracker_.objects.epoch(kind);
  auto object = tracker_.objects.find(handle, kind);
  if (!object || object->ended || !serves_as(object->kind, kind)) return nullptr;
  LiveHandle& known = handles_.place_for(
      handle, [&](const LiveHandle& other) { return other.epoch != tracker_.objects.epoch(other.kind); });
  known = {.handle = handle,
           .epoch = epoch,
           .kind = object->kind,
           .serves_as = kKindRows[index_of(object->kind)].serves_as,
           .device = object->device,
           .context = object->context,
           .parent = object->parent,
           .note = std::move(object->note)};
  return &known;
}

const LaunchPlan* ThreadCache::look_up_plan(uint64_t function) {
  const uint64_t epoch = plan_epoch();
  const LiveHandle* live = find_live(Kind::function, function);
  const auto* kernel = live ? static_cast<const KernelFacts*>(live->note.get()) : nullptr;
  if (!kernel || !kernel->was_launched) return nullptr;
  LaunchPlan& plan =
      plans_.place_for(function, [&](const LaunchPlan& other) { return other.epoch != epoch; });
  return &(plan = LaunchPlan(function, epoch, *kernel));
}

Blocks::LiveBlock ThreadCache::look_up(uint64_t address) {
  const Blocks::LiveBlock seen = tracker_.device.find_live(address);
  if (seen) tracker_.device.note_page(known_block(address) = seen, address);
  return seen;
}

}  // namespace rollcage::tracker
