#pragma once

#include <functional>
#include <unordered_map>
#include <utility>

#include "support/guest.hpp"
#include "tracker/captured_launches.hpp"

namespace rollcage::tracker {

using SharedNode = std::shared_ptr<const Node>;

// The note on a graph: those of its nodes that we know of. Only Graphs reads or changes it.
class Graph {
  friend class Graphs;

  struct Entry {
    uint64_t id;                                // they go up
    SharedNode node;                            // null if the device can change it
    std::vector<std::shared_ptr<Graph>> inner;  // a child, or a conditional's bodies
    uint64_t handle = 0;                        // 0 until it is needed, for one that was captured or cloned
  };

  std::vector<Entry>& entries() const;
  // Two threads may come to us in another order than they came to the driver.
  void note_capturing_thread(uint32_t thread) {
    if (capturing_thread_ != thread && std::exchange(capturing_thread_, thread) != 0) in_order_ = false;
  }

  mutable std::vector<Entry> entries_;
  mutable CapturedLaunches launches_;           // the latest, which are not among those yet
  std::unordered_map<uint64_t, uint64_t> ids_;  // by handle
  bool in_order_ = true;                        // the driver lists its nodes as we do
  uint32_t capturing_thread_ = 0;
  std::optional<Moment> lost_body_;
  std::vector<uint32_t> collectives_;
};

// A node, in the list of all that a graph and its inner graphs have.
struct PlacedNode {
  uint64_t id = 0;
  SharedNode node;     // null if it is not known
  uint32_t inner = 0;  // so many of the next are inside it
  bool in_conditional = false;
};

// The one way to the nodes of graphs, which threads that share a capture add to at once.
class Graphs {
 public:
  using Inner = std::vector<std::shared_ptr<Graph>>;

  void add(Graph& graph, SharedNode node, uint64_t handle, Inner inner = {});
  void add_captured(Graph& graph, SharedNode node, uint32_t thread);
  void add_captured(Graph& graph, const CapturedLaunch& launch, uint32_t thread) {
    const std::lock_guard lock(mutex_);
    graph.note_capturing_thread(thread);
    graph.launches_.add(++last_id_, launch);
  }
  std::shared_ptr<Graph> clone(const Graph& graph);

  // A program that is about to change a node names it by a handle, which a capture or a clone has not shown
  // us. `listed` is the driver's list of the graph, and `matches` says whether a handle has those parameters.
  struct ListedNode {
    uint64_t handle;
    Node::Type type;
  };
  void learn_handles(Graph& graph, std::span<const ListedNode> listed,
                     const std::function<bool(uint64_t handle, const Node&)>& matches);

  // Where the handle is not known, these three give up on every node that it may be.
  void replace(Graph& graph, uint64_t handle, SharedNode node, Inner inner = {});
  void remove(Graph& graph, uint64_t handle);
  Inner inner_of(Graph& graph, uint64_t handle);
  // For a change that cannot be followed: to one graph, or to a node of any.
  void forget_nodes(Graph& graph);
  void forget_all_nodes();

  // 0 if the handle is not known.
  uint64_t id_of(const Graph& graph, uint64_t handle) const;
  std::vector<PlacedNode> all_nodes(const Graph& graph) const;

  // NCCL's calls that were captured, by the recorder's numbers. The second has those of children too, but not
  // those of conditionals, which may not run.
  void add_collective(Graph& graph, uint32_t number);
  std::vector<uint32_t> collectives_of(const Graph& graph) const;

  // The driver has freed a body that a conditional node in this graph, at any depth, still holds.
  void note_lost_body(Graph& graph, const Moment& moment);
  std::optional<Moment> lost_body(const Graph& graph) const;

 private:
  Graph::Entry* find_or_give_up(Graph& graph, uint64_t handle);
  std::shared_ptr<Graph> clone_locked(const Graph& graph);
  void list_collectives(const Graph& graph, std::vector<uint32_t>& numbers) const;
  void place(const Graph& graph, bool in_conditional, std::vector<PlacedNode>& placed) const;

  mutable support::ForkSafeMutex mutex_;
  uint64_t last_id_ = 0;
  uint64_t forgotten_up_to_ = 0;
};

}  // namespace rollcage::tracker
