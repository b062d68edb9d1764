#include "tracker/objects.hpp"

namespace rollcage::tracker {

std::string_view name(Kind kind) {
  constexpr std::array<std::string_view, kKinds> kNames{
      "context", "green context", "stream",           "event",      "module",     "library", "function",
      "kernel",  "graph",         "executable graph", "link state", "memory pool"};
  return kNames[static_cast<size_t>(kind)];
}

void Objects::add(Object object) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = objects_.try_emplace(object.handle);
  Object& earlier = entry->second;
  if (!is_new && earlier.ended) --ended_;
  if (!is_new && !earlier.ended) retire(earlier);
  if (object.parent) {
    std::vector<uint64_t>& children = children_[object.parent];
    const bool listed =
        !is_new && earlier.parent == object.parent && std::ranges::count(children, object.handle) > 0;
    if (!listed) children.push_back(object.handle);
  }
  earlier = std::move(object);
}

void Objects::retire(Object& object) {
  epochs_[static_cast<size_t>(object.kind)].fetch_add(1, std::memory_order_release);
  object.note.reset();
}

void Objects::end_one(Object& object, const Moment& moment, bool with_owner) {
  object.ended = moment;
  object.ended_with_owner = with_owner;
  retire(object);
  ++ended_;
}

void Objects::end_children(uint64_t parent, const Moment& moment, uint64_t before) {
  auto children = children_.extract(parent);
  if (!children) return;
  for (const uint64_t handle : children.mapped()) {
    const auto child = objects_.find(handle);
    if (child == objects_.end() || child->second.parent != parent || child->second.ended) continue;
    if (child->second.serial >= before) {
      children_[parent].push_back(handle);
    } else {
      end_one(child->second, moment, true);
      end_children(handle, moment, before);
    }
  }
}

void Objects::end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before) {
  if (handle == 0) return;
  const std::lock_guard lock(mutex_);
  const auto affected = [&](const Object& object) { return !object.ended && object.serial < before; };
  const auto found = objects_.find(handle);
  if (found != objects_.end() && affected(found->second)) end_one(found->second, moment, false);
  end_children(handle, moment, before);
  if (serves_as(kind, Kind::context)) {
    for (auto& [key, object] : objects_) {
      if (object.context != handle || object.outlives_context || !affected(object)) continue;
      end_one(object, moment, true);
      end_children(key, moment, before);
    }
  }
  bound_memory();
}

void Objects::bound_memory() {
  if (ended_ <= 2 * kEndedKept) return;
  std::vector<uint64_t> ticks;
  for (const auto& [handle, object] : objects_) {
    if (object.ended) ticks.push_back(object.ended->tick);
  }
  OldestEnded oldest(std::move(ticks));
  ended_ -= std::erase_if(objects_, [&](const auto& entry) { return oldest.includes(entry.second); });
}

std::optional<Object> Objects::find(uint64_t handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find(handle);
  return found == objects_.end() ? std::nullopt : std::optional(found->second);
}

size_t Objects::size() const {
  const std::lock_guard lock(mutex_);
  return objects_.size();
}

}  // namespace rollcage::tracker
