#pragma once

#include "intercept/driver/nodes.hpp"
#include "intercept/driver/objects.hpp"
#include "rules/graphs.hpp"

// Handlers for graphs and executable graphs as wholes.
namespace rollcage::intercept::driver {

class CreateGraph : public Handler {
 public:
  explicit CreateGraph(const CUgraph* made, CUgraph original = nullptr)
      : made_(made), original_(word(original)) {}
  void check(Check& check) const override { rules::check_graph(check, original_, rules::GraphUse::copy); }
  void update(Call& call) override;

 private:
  const CUgraph* made_;
  uint64_t original_;
};

class DestroyGraph : public Destroy {
 public:
  using Destroy::Destroy;
  void check(Check& check) const override { rules::check_bodies(check, handle_); }
};

class PrintGraph : public Handler {
 public:
  void check(Check& check) const override {
    rules::check_graph(check, check.call.arguments[0], rules::GraphUse::print);
  }
};

// For a call that gives an executable graph all the nodes of a graph.
class UpdateExecutable : public Handler {
 public:
  // In `node` or `result` the driver names nodes of the graph when it fails.
  UpdateExecutable(CUgraphExec executable, CUgraph graph, const CUgraphNode* node,
                   const CUgraphExecUpdateResultInfo* result = nullptr)
      : executable_(word(executable)),
        graph_(graph),
        at_fault_(result ? &result->errorNode : node, result ? 2
                                                      : node ? 1
                                                             : 0) {}

  void check(Check& check) const override {
    rules::check_graph(check, word(graph_), rules::GraphUse::update);
  }
  Verdict explain(const CallFacts& call, const World& world) const override {
    return rules::explain_graph(call, world, word(graph_));
  }
  void update(Call& call) override;
  void update_after_failure(Call& call) override;

 protected:
  uint64_t executable_;
  CUgraph graph_;

 private:
  std::span<const CUgraphNode> at_fault_;
};

class Instantiate : public UpdateExecutable {
 public:
  Instantiate(const CUgraphExec* made, CUgraph graph, const CUgraphNode* at_fault = nullptr)
      : UpdateExecutable(nullptr, graph, at_fault), made_(made) {}
  Instantiate(const CUgraphExec* made, CUgraph graph, const CUDA_GRAPH_INSTANTIATE_PARAMS* options)
      : Instantiate(made, graph, options ? &options->hErrNode_out : nullptr) {
    options_ = options;
  }
  void check(Check& check) const override;
  void update(Call& call) override;

 private:
  const CUgraphExec* made_;
  const CUDA_GRAPH_INSTANTIATE_PARAMS* options_ = nullptr;
};

// A launch or an upload.
class UseExecutable : public Handler {
 public:
  explicit UseExecutable(rules::GraphUse use) : use_(use) {}
  void record(Call& call) override;
  void check(Check& check) const override { rules::check_nodes(check, due_, use_); }
  std::optional<CUresult> forward(Call& call) override;

 private:
  rules::GraphUse use_;
  std::shared_ptr<tracker::Executable> unsettled_;
  std::shared_ptr<tracker::Executable> with_collectives_;
  std::vector<tracker::PlacedNode> due_;
};

}  // namespace rollcage::intercept::driver
