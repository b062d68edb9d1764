#pragma once

#include <optional>
#include <vector>

#include "cuda/driver.hpp"

namespace rollcage::cuda {

struct GraphNode {
  CUgraphNode handle;
  CUgraphNodeType type;
};

// Driver 580 lists them in the order in which they were made. Nothing if it will not say.
std::optional<std::vector<GraphNode>> nodes_of(CUgraph graph);

// The graph that a stream is being captured into, or null.
CUgraph captured_graph(uint64_t stream);

}  // namespace rollcage::cuda
