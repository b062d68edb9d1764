#include "cuda/graphs.hpp"

namespace rollcage::cuda {

std::optional<std::vector<GraphNode>> nodes_of(CUgraph graph) {
  size_t count = 0;
  if (ask(real.cuGraphGetNodes, graph, nullptr, &count) != CUDA_SUCCESS) return std::nullopt;
  std::vector<CUgraphNode> handles(count);
  if (count > 0 && ask(real.cuGraphGetNodes, graph, handles.data(), &count) != CUDA_SUCCESS)
    return std::nullopt;
  std::vector<GraphNode> nodes;
  for (CUgraphNode handle : handles) {
    if (ask(real.cuGraphNodeGetType, handle, &nodes.emplace_back(GraphNode{handle}).type) != CUDA_SUCCESS)
      return std::nullopt;
  }
  return nodes;
}

CUgraph captured_graph(uint64_t stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  ask(real.cuStreamGetCaptureInfo_v2, reinterpret_cast<CUstream>(stream), &status, nullptr, &graph, nullptr,
      nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

}  // namespace rollcage::cuda
