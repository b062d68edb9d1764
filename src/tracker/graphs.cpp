#include "tracker/graphs.hpp"

#include <map>
#include <utility>

namespace rollcage::tracker {

std::vector<Graph::Entry>& Graph::entries() const {
  for (auto& [id, node] : launches_.take()) entries_.push_back({id, std::move(node)});
  return entries_;
}

void Graphs::add(Graph& graph, SharedNode node, uint64_t handle, Inner inner) {
  const std::lock_guard lock(mutex_);
  graph.entries().push_back({++last_id_, std::move(node), std::move(inner), handle});
  graph.ids_[handle] = last_id_;
}

void Graphs::add_captured(Graph& graph, SharedNode node, uint32_t thread) {
  const std::lock_guard lock(mutex_);
  graph.note_capturing_thread(thread);
  graph.entries().push_back({++last_id_, std::move(node)});
}

void Graphs::add_collective(Graph& graph, uint32_t number) {
  const std::lock_guard lock(mutex_);
  graph.collectives_.push_back(number);
}

void Graphs::list_collectives(const Graph& graph, std::vector<uint32_t>& numbers) const {
  numbers.insert(numbers.end(), graph.collectives_.begin(), graph.collectives_.end());
  for (const Graph::Entry& entry : graph.entries_) {
    if (entry.node && entry.node->type == Node::Type::child && !entry.inner.empty())
      list_collectives(*entry.inner[0], numbers);
  }
}

std::vector<uint32_t> Graphs::collectives_of(const Graph& graph) const {
  const std::lock_guard lock(mutex_);
  std::vector<uint32_t> numbers;
  list_collectives(graph, numbers);
  return numbers;
}

std::shared_ptr<Graph> Graphs::clone(const Graph& graph) {
  const std::lock_guard lock(mutex_);
  return clone_locked(graph);
}

std::shared_ptr<Graph> Graphs::clone_locked(const Graph& graph) {
  auto made = std::make_shared<Graph>();
  made->in_order_ = graph.in_order_;
  made->collectives_ = graph.collectives_;
  for (const Graph::Entry& entry : graph.entries()) {
    if (entry.id <= forgotten_up_to_) continue;
    Inner inner;
    for (const auto& one : entry.inner) inner.push_back(clone_locked(*one));
    made->entries().push_back({++last_id_, entry.node, std::move(inner)});
  }
  return made;
}

// The driver lists nodes in the order in which they were made. A type is left alone unless all of its nodes
// agree, since a call may have made several nodes, or none.
void Graphs::learn_handles(Graph& graph, std::span<const ListedNode> listed,
                           const std::function<bool(uint64_t, const Node&)>& matches) {
  struct Unpaired {
    std::vector<PlacedNode> ours;
    std::vector<uint64_t> handles;
  };
  std::map<Node::Type, Unpaired> by_type;
  std::unique_lock lock(mutex_);
  if (!graph.in_order_) return;
  for (const Graph::Entry& entry : graph.entries()) {
    if (entry.node && entry.handle == 0) by_type[entry.node->type].ours.push_back({entry.id, entry.node});
  }
  for (const auto& [handle, type] : listed) {
    if (!graph.ids_.contains(handle)) by_type[type].handles.push_back(handle);
  }
  lock.unlock();
  std::erase_if(by_type, [&](const auto& entry) {
    return !std::ranges::equal(
        entry.second.handles, entry.second.ours,
        [&](uint64_t handle, const PlacedNode& ours) { return matches(handle, *ours.node); });
  });
  lock.lock();
  for (const auto& [type, unpaired] : by_type) {
    for (size_t index = 0; index < unpaired.ours.size(); ++index) {
      const auto entry =
          std::ranges::lower_bound(graph.entries(), unpaired.ours[index].id, {}, &Graph::Entry::id);
      if (entry == graph.entries().end() || entry->id != unpaired.ours[index].id) continue;
      entry->handle = unpaired.handles[index];
      graph.ids_[entry->handle] = entry->id;
    }
  }
}

Graph::Entry* Graphs::find_or_give_up(Graph& graph, uint64_t handle) {
  if (const auto known = graph.ids_.find(handle); known != graph.ids_.end())
    return &*std::ranges::lower_bound(graph.entries(), known->second, {}, &Graph::Entry::id);
  std::erase_if(graph.entries(), [](const Graph::Entry& entry) { return entry.handle == 0; });
  return nullptr;
}

void Graphs::replace(Graph& graph, uint64_t handle, SharedNode node, Inner inner) {
  std::unique_lock lock(mutex_);
  if (Graph::Entry* entry = find_or_give_up(graph, handle)) {
    if (entry->node) entry->node = std::move(node);
    // The program may hold the handle of a child, and reach it by that.
    for (size_t index = 0; index < std::min(inner.size(), entry->inner.size()); ++index) {
      if (inner[index] != entry->inner[index]) *entry->inner[index] = std::move(*inner[index]);
    }
    return;
  }
  graph.in_order_ = false;
  lock.unlock();
  add(graph, std::move(node), handle, std::move(inner));
}

void Graphs::remove(Graph& graph, uint64_t handle) {
  const std::lock_guard lock(mutex_);
  if (const Graph::Entry* entry = find_or_give_up(graph, handle))
    graph.entries().erase(graph.entries().begin() + (entry - graph.entries().data()));
  graph.ids_.erase(handle);
}

Graphs::Inner Graphs::inner_of(Graph& graph, uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const Graph::Entry* entry = find_or_give_up(graph, handle);
  return entry ? entry->inner : Inner();
}

void Graphs::forget_nodes(Graph& graph) {
  const std::lock_guard lock(mutex_);
  graph.entries().clear();
  graph.ids_.clear();
}

void Graphs::forget_all_nodes() {
  const std::lock_guard lock(mutex_);
  forgotten_up_to_ = last_id_;
}

uint64_t Graphs::id_of(const Graph& graph, uint64_t handle) const {
  const std::lock_guard lock(mutex_);
  const auto known = graph.ids_.find(handle);
  return known == graph.ids_.end() ? 0 : known->second;
}

std::vector<PlacedNode> Graphs::all_nodes(const Graph& graph) const {
  const std::lock_guard lock(mutex_);
  std::vector<PlacedNode> placed;
  place(graph, false, placed);
  return placed;
}

void Graphs::place(const Graph& graph, bool in_conditional, std::vector<PlacedNode>& placed) const {
  for (const Graph::Entry& entry : graph.entries()) {
    if (entry.id <= forgotten_up_to_) continue;
    const size_t index = placed.size();
    placed.push_back({entry.id, entry.node, 0, in_conditional});
    for (const auto& inner : entry.inner)
      place(*inner, in_conditional || (entry.node && entry.node->type == Node::Type::conditional), placed);
    placed[index].inner = placed.size() - index - 1;
  }
}

void Graphs::note_lost_body(Graph& graph, const Moment& moment) {
  const std::lock_guard lock(mutex_);
  graph.lost_body_ = moment;
}

std::optional<Moment> Graphs::lost_body(const Graph& graph) const {
  const std::lock_guard lock(mutex_);
  return graph.lost_body_;
}

}  // namespace rollcage::tracker
