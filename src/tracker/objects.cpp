#include "tracker/objects.hpp"

namespace rollcage::tracker {

void Objects::add(Object object) {
  const std::lock_guard lock(mutex_);
  const Key key(object.handle, object.kind);
  const auto [entry, is_new] = objects_.try_emplace(key);
  Object& earlier = entry->second;
  if (!is_new && earlier.ended) --ended_;
  if (!is_new && !earlier.ended) retire(earlier);
  if (object.parent) children_[object.parent].insert(key);
  earlier = std::move(object);
}

void Objects::retire(Object& object) {
  epochs_[index_of(kKindRows[index_of(object.kind)].serves_as)].fetch_add(1, std::memory_order_release);
  object.note.reset();
  if (const auto siblings = children_.find(object.parent); siblings != children_.end()) {
    siblings->second.erase({object.handle, object.kind});
    if (siblings->second.empty()) children_.erase(siblings);
  }
}

void Objects::end_one(Object& object, const Moment& moment, bool with_owner) {
  object.ended = moment;
  object.ended_with_owner = with_owner;
  retire(object);
  ++ended_;
  if (const auto fate = std::move(object.fate)) {
    fate->object.ended = moment;
    fate->object.ended_with_owner = with_owner;
    fate->has_ended = true;
    endings_->add(object.handle);
  }
}

void Objects::end_children(uint64_t parent, const Moment& moment, uint64_t before) {
  auto children = children_.extract(parent);
  if (!children) return;
  for (const Key& key : children.mapped()) {
    const auto child = objects_.find(key);
    if (child == objects_.end() || child->second.parent != parent || child->second.ended) continue;
    if (child->second.serial >= before) {
      children_[parent].insert(key);
    } else {
      end_one(child->second, moment, true);
      if (!has(child->second.kind, kNumber)) end_children(key.handle, moment, before);
    }
  }
}

void Objects::end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before) {
  if (handle == 0) return;
  const std::lock_guard lock(mutex_);
  const auto affected = [&](const Object& object) { return !object.ended && object.serial < before; };
  const auto found = objects_.find({handle, kind});
  if (found != objects_.end() && affected(found->second)) end_one(found->second, moment, false);
  if (!has(kind, kNumber)) end_children(handle, moment, before);
  if (serves_as(kind, Kind::context)) {
    for (auto& [key, object] : objects_) {
      if (object.context != handle || object.outlives_context || !affected(object)) continue;
      end_one(object, moment, true);
      if (!has(object.kind, kNumber)) end_children(key.handle, moment, before);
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

std::optional<Object> Objects::find(uint64_t handle, Kind kind) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find({handle, kind});
  return found == objects_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<const Fate> Objects::fate_of(uint64_t handle, Kind kind) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find({handle, kind});
  if (found == objects_.end() || found->second.ended) return nullptr;
  if (!found->second.fate) {
    auto fate = std::make_shared<Fate>();
    fate->object = found->second;
    found->second.fate = std::move(fate);
  }
  return found->second.fate;
}

std::vector<Object> Objects::live(Kind kind) const {
  const std::lock_guard lock(mutex_);
  std::vector<Object> found;
  for (const auto& [key, object] : objects_) {
    if (!object.ended && serves_as(object.kind, kind)) found.push_back(object);
  }
  return found;
}

size_t Objects::size() const {
  const std::lock_guard lock(mutex_);
  return objects_.size();
}

}  // namespace rollcage::tracker
