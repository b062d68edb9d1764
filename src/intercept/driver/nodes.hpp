#pragma once

#include "intercept/driver/call.hpp"

// What the handlers of captured calls, of nodes and of graphs share: the way from a handle to the tracker's
// graph or node.
namespace rollcage::intercept::driver {

using tracker::Graph;
using tracker::Node;

// A node that the call has added or described, which is still to be told what it refers to.
class NewNode {
 public:
  // `context` is 0 for a node that needs none.
  NewNode(Call& call, Node::Type type, uint64_t context = 0);

  NewNode& kernel(uint64_t function, std::string arguments);
  NewNode& handle(Kind kind, uint64_t handle);
  NewNode& transfer(const tracker::Transfer& transfer);
  NewNode& host_function(CUhostFn function);
  NewNode& operations(std::span<const CUstreamBatchMemOpParams> operations);
  NewNode& semaphores(std::span<const CUexternalSemaphore> semaphores);

  tracker::SharedNode done() { return std::move(node_); }
  // Adds it to the graph that the call's stream is being captured into.
  void capture();

 private:
  Node::Others& others();

  Call& call_;
  std::shared_ptr<Node> node_ = std::make_shared<Node>();
};

// Null for a graph that we did not see being made.
inline std::shared_ptr<Graph> graph_at(ThreadState& thread, uint64_t handle) {
  return thread.note_of<Graph>(Kind::graph, handle);
}
// The handle of a node's graph; 0 if that is not known.
uint64_t owner_of(Call& call, uint64_t node);

// The driver has shown the program these nodes of a graph.
void note_nodes(Call& call, uint64_t graph, std::span<const CUgraphNode> nodes);
// The same for a child or a conditional's bodies, which end with their node.
void note_inner_graphs(Call& call, uint64_t node, std::span<const CUgraph> graphs);

// Call before the driver changes a node, or a copy of it in an executable graph. Returns its graph, or null.
std::shared_ptr<Graph> identify_node(Call& call, uint64_t node);

}  // namespace rollcage::intercept::driver
