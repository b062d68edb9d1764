#include "intercept/driver/graphs.hpp"

#include "cuda/graphs.hpp"
#include "recorder/collectives.hpp"
#include "rules/handles.hpp"

namespace rollcage::intercept::driver {
namespace {

tracker::GraphCensus take_census(CUgraph graph) {
  const auto nodes = cuda::nodes_of(graph);
  if (!nodes) return {.graphs = 1};
  tracker::GraphCensus census{.ends_in_kernels = true};
  for (const auto& [node, type] : *nodes) {
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
      ++census.kernels;
      continue;
    }
    ++(type == CU_GRAPH_NODE_TYPE_GRAPH || type >= CU_GRAPH_NODE_TYPE_CONDITIONAL ? census.graphs
                                                                                  : census.others);
    size_t dependents = 0;
    ask(real.cuGraphNodeGetDependentNodes_v2, node, nullptr, nullptr, &dependents);
    census.ends_in_kernels &= dependents > 0;
    census.transfers += type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET;
  }
  return census;
}

}  // namespace

void CreateGraph::update(Call& call) {
  const auto original = graph_at(call.thread(), original_);
  add_object(call, Kind::graph, word(*made_), 0,
             original ? call.tracker().graphs.clone(*original) : std::make_shared<Graph>());
}

void UpdateExecutable::update(Call& call) {
  const auto executable = call.thread().note_of<tracker::Executable>(Kind::graph_exec, executable_);
  const auto graph = graph_at(call.thread(), word(graph_));
  if (!executable) return;
  executable->collectives = graph ? call.tracker().graphs.collectives_of(*graph) : std::vector<uint32_t>();
  call.tracker().executables.update(
      *executable, graph ? call.tracker().graphs.all_nodes(*graph) : std::vector<tracker::PlacedNode>(),
      take_census(graph_));
}

// A node of a child has an owner that we cannot name, so it is given none.
void UpdateExecutable::update_after_failure(Call& call) {
  if (!call.can_read(at_fault_.data(), at_fault_.size_bytes())) return;
  const auto nodes = cuda::nodes_of(graph_).value_or(std::vector<cuda::GraphNode>());
  for (const CUgraphNode& node : at_fault_) {
    if (std::ranges::count(nodes, node, &cuda::GraphNode::handle) > 0) {
      note_nodes(call, word(graph_), {&node, 1});
    } else if (const auto known = call.tracker().objects.find(word(node)); known && known->ended) {
      note_nodes(call, 0, {&node, 1});
    }
  }
}

void Instantiate::check(Check& check) const {
  const bool uploads = options_ && check.can_read(options_, sizeof *options_) &&
                       (options_->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) != 0;
  if (!uploads || rules::check_handle(check, Kind::stream, options_->hUploadStream, "hUploadStream"))
    rules::check_graph(check, word(graph_), rules::GraphUse::instantiate);
}

void Instantiate::update(Call& call) {
  executable_ = word(*made_);
  add_object(call, Kind::graph_exec, executable_, 0, std::make_shared<tracker::Executable>());
  UpdateExecutable::update(call);
}

void UseExecutable::record(Call& call) {
  const uint64_t handle = call.arguments()[0];
  auto executable = call.thread().note_of<tracker::Executable>(Kind::graph_exec, handle);
  if (use_ == rules::GraphUse::run) call.set_graph(handle, executable.get());
  if (executable && use_ == rules::GraphUse::run && !executable->collectives.empty())
    with_collectives_ = executable;
  if (!executable || executable->is_settled(call.tracker().endings)) return;
  due_ = call.tracker().executables.due(*executable);
  unsettled_ = std::move(executable);
}

std::optional<CUresult> UseExecutable::forward(Call& call) {
  if (unsettled_ && use_ == rules::GraphUse::run) call.tracker().executables.settle(*unsettled_);
  if (with_collectives_) recorder::replay_collectives(with_collectives_->collectives);
  return std::nullopt;
}

}  // namespace rollcage::intercept::driver
