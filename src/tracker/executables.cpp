#include "tracker/executables.hpp"

#include <numeric>

namespace rollcage::tracker {

void Executables::update(Executable& executable, std::vector<PlacedNode> nodes, const GraphCensus& census) {
  auto contents = std::make_shared<Executable::Contents>(Executable::Contents{std::move(nodes), census});
  const std::lock_guard lock(mutex_);
  if (executable.contents_) retire_locked(executable.version().number);
  executable.contents_ = std::move(contents);
  executable.by_id_.clear();
  executable.always_due_.clear();
  make_all_due(executable);
  renumber(executable);
  // A node stays disabled through an update, and those of another graph have other ids.
  for (const uint64_t id : executable.disabled_) executable.any_may_be_disabled_ |= !place_of(executable, id);
}

void Executables::renumber(Executable& executable) {
  const GraphCensus& census = executable.contents_->census;
  const bool plain = census.kernels > 0 && census.graphs == 0;
  executable.version_ = ++last_version_ << 2 | (plain && census.others == 0 ? 2 : 0) |
                        (plain && census.ends_in_kernels ? 1 : 0);
  executable.settled_at_ = UINT64_MAX;
  versions_[last_version_] = executable.contents_;
}

std::optional<uint32_t> Executables::place_of(Executable& executable, uint64_t id) {
  const std::vector<PlacedNode>& nodes = executable.contents_->nodes;
  if (executable.by_id_.empty()) {
    for (uint32_t place = 0; place < nodes.size(); ++place) executable.by_id_[nodes[place].id] = place;
  }
  const auto known = executable.by_id_.find(id);
  return known == executable.by_id_.end() ? std::nullopt : std::optional(known->second);
}

// The list is changed where it is, so the nodes of earlier launches are no longer known.
void Executables::replace(Executable& executable, uint64_t id, std::span<const PlacedNode> nodes) {
  const std::lock_guard lock(mutex_);
  std::vector<PlacedNode>& held = executable.contents_->nodes;
  if (const auto first = place_of(executable, id)) {
    const size_t count = held[*first].inner + 1;
    for (uint32_t index = 0; index < count; ++index) {
      SharedNode& node = held[*first + index].node;
      node = node && nodes.size() == count ? nodes[index].node : nullptr;
      executable.due_.push_back(*first + index);
    }
    if (executable.due_.size() > 2 * held.size()) make_all_due(executable);
  } else {
    for (PlacedNode& placed : held) placed.node = nullptr;
  }
  versions_.erase(executable.version().number);
  renumber(executable);
}

void Executables::enable(Executable& executable, uint64_t id, bool enabled) {
  const std::lock_guard lock(mutex_);
  const auto place = place_of(executable, id);
  executable.any_may_be_disabled_ |= !place && !enabled;
  if (place && !enabled) executable.disabled_.insert(id);
  if (place && enabled && executable.disabled_.erase(id) > 0) {
    executable.due_.push_back(*place);
    executable.settled_at_ = UINT64_MAX;
  }
}

void Executables::retire(Executable& executable) {
  const std::lock_guard lock(mutex_);
  retire_locked(executable.version().number);
}

void Executables::retire_locked(uint64_t version) {
  constexpr size_t kMostVersions = 1024;
  constexpr size_t kMostNodes = 16'384;
  retired_.push_back(version);
  retired_nodes_ += versions_.at(version)->nodes.size();
  for (; retired_.size() > 1 && (retired_.size() > kMostVersions || retired_nodes_ > kMostNodes);
       retired_.pop_front()) {
    retired_nodes_ -= versions_.extract(retired_.front()).mapped()->nodes.size();
  }
}

void Executables::make_all_due(Executable& executable) {
  executable.by_key_.clear();
  executable.due_.resize(executable.contents_->nodes.size());
  std::iota(executable.due_.begin(), executable.due_.end(), 0);
}

void Executables::follow_endings(Executable& executable) const {
  const uint64_t count = endings_.count();
  for (uint64_t number = std::exchange(executable.endings_seen_, count); number < count; ++number) {
    const auto key = endings_.at(number);
    if (!key) return make_all_due(executable);
    auto user = executable.by_key_.lower_bound({*key, 0});
    for (; user != executable.by_key_.end() && user->first == *key; user = executable.by_key_.erase(user))
      executable.due_.push_back(user->second);
  }
}

bool Executables::watch(const Node& node, std::vector<uint64_t>& keys) {
  for (const Fate* fate : node.handles()) keys.push_back(fate->object.handle);
  for (const PointerArgument& pointer : node.pointers()) {
    if (!device_.watch(pointer.address, 1, keys)) host_.watch(pointer.address, 1, keys);
  }
  bool all = !node.others || node.others->host_function == 0;
  for (const auto& [target, source] : node.transfers()) {
    for (const Side& side : {target, source}) {
      const uint64_t address = side.region.address;
      const uint64_t extent = side.region.extent();
      if (extent == 0 || device_.watch(address, extent, keys)) continue;
      const bool pinned = host_.watch(address, extent, keys) &&
                          host_.find(address).value_or(Block()).memory == Memory::pinned;
      all &= pinned || !side.may_be_on_host();
    }
  }
  return all;
}

std::vector<PlacedNode> Executables::due(Executable& executable) {
  std::vector<PlacedNode> nodes;
  std::unique_lock lock(mutex_);
  follow_endings(executable);
  if (executable.any_may_be_disabled_) {
    executable.always_due_.clear();
    return nodes;
  }
  std::vector<uint32_t> places = executable.due_;
  places.insert(places.end(), executable.always_due_.begin(), executable.always_due_.end());
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  std::erase_if(places, [&](uint32_t place) {
    const PlacedNode& placed = executable.contents_->nodes[place];
    return !placed.node || executable.disabled_.contains(placed.id);
  });
  for (const uint32_t place : places) nodes.push_back(executable.contents_->nodes[place]);
  const bool any_new = !executable.due_.empty();
  const auto contents = executable.contents_;
  lock.unlock();
  if (!any_new) return nodes;

  // They are watched before they are checked, so that no ending falls between the two.
  std::vector<uint64_t> keys;
  std::vector<std::pair<uint64_t, uint32_t>> uses;
  std::set<uint32_t> unwatched;
  for (size_t index = 0; index < nodes.size(); ++index, keys.clear()) {
    if (!watch(*nodes[index].node, keys)) unwatched.insert(places[index]);
    for (const uint64_t key : keys) uses.emplace_back(key, places[index]);
  }
  lock.lock();
  if (contents != executable.contents_) return nodes;
  executable.by_key_.insert(uses.begin(), uses.end());
  executable.always_due_ = std::move(unwatched);
  return nodes;
}

void Executables::settle(Executable& executable) {
  const std::lock_guard lock(mutex_);
  executable.due_.clear();
  if (executable.always_due_.empty()) executable.settled_at_ = executable.endings_seen_;
}

Executables::Launched Executables::launched(uint64_t version) const {
  const std::lock_guard lock(mutex_);
  const auto known = versions_.find(version);
  if (known == versions_.end()) return {};
  const auto& [nodes, census] = *known->second;
  Launched launched;
  size_t transfers = 0;
  for (const PlacedNode& placed : nodes) {
    if (!placed.node) continue;
    if (placed.node->kernel()) launched.kernels.push_back(placed.node);
    transfers += placed.node->type == Node::Type::copy || placed.node->type == Node::Type::set;
    for (const auto& [target, source] : placed.node->transfers())
      launched.copied.insert(launched.copied.end(), {{0, target.region.address}, {1, source.region.address}});
  }
  if (launched.kernels.size() != census.kernels || transfers < census.transfers || census.graphs != 0)
    launched.kernels.clear();
  return launched;
}

}  // namespace rollcage::tracker
