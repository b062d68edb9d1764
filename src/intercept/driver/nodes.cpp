#include "intercept/driver/nodes.hpp"

#include "cuda/graphs.hpp"
#include "intercept/driver/objects.hpp"
#include "recorder/store.hpp"

namespace rollcage::intercept::driver {
namespace {

bool has_same_kernel(CUgraphNode handle, const Node& node) {
  if (!node.function || node.function->has_ended) return true;  // the driver may follow it
  CUDA_KERNEL_NODE_PARAMS_v2 given{};
  if (ask(real.cuGraphKernelNodeGetParams_v2, handle, &given) != CUDA_SUCCESS) return false;
  const uint64_t function = node.function->object.handle;
  const bool same = word(given.func) == function || word(given.kern) == function ||
                    (node.kernel() && word(given.func) == node.kernel()->function);
  return same &&
         (!node.has_arguments() || !given.kernelParams ||
          std::ranges::all_of(node.kernel()->layout().parameters, [&](const auto& parameter) {
            return std::memcmp(*given.kernelParams++, &node.arguments[parameter.offset], parameter.size) == 0;
          }));
}

// Only kernels are compared. That is enough to show a driver that lists nodes in another order.
bool is_same_node(uint64_t handle, const Node& node) {
  return node.type != Node::Type::kernel || has_same_kernel(reinterpret_cast<CUgraphNode>(handle), node);
}

}  // namespace

NewNode::NewNode(Call& call, Node::Type type, uint64_t context) : call_(call) {
  node_->type = type;
  node_->made = call.moment();
  node_->context = call.thread().fate_of_context(context);
}

Node::Others& NewNode::others() {
  if (!node_->others) node_->others = std::make_unique<Node::Others>();
  return *node_->others;
}

NewNode& NewNode::kernel(uint64_t function, std::string arguments) {
  node_->function = call_.thread().fate_of(Kind::function, function);
  node_->arguments = std::move(arguments);
  // The supervisor, which reads a dump, has no tracker.
  if (node_->kernel() && call_.thread().process.faults_can_hide)
    recorder::note_kernel(node_->kernel()->name(), recorder::NoteKind::captured, "captured",
                          node_->made.site);
  return *this;
}

NewNode& NewNode::handle(Kind kind, uint64_t handle) {
  others().handles.push_back(call_.thread().fate_of(kind, handle));
  return *this;
}

NewNode& NewNode::transfer(const tracker::Transfer& transfer) {
  others().transfers.push_back(transfer);
  for (const tracker::Side& side : {transfer.target, transfer.source}) {
    if (side.space == tracker::Side::Space::array) handle(Kind::array, side.region.address);
    if (node_->type != Node::Type::copy || side.region.extent() == 0) continue;
    for (tracker::Blocks* blocks : {&call_.tracker().device, &call_.tracker().host}) {
      if (const uint64_t serial = blocks->hold(side.region.address))
        others().blocks.push_back({side.region.address, serial, blocks == &call_.tracker().host});
    }
  }
  return *this;
}

NewNode& NewNode::host_function(CUhostFn function) {
  others().host_function = word(function);
  return *this;
}

NewNode& NewNode::operations(std::span<const CUstreamBatchMemOpParams> operations) {
  if (!operations.data()) return *this;
  for (const CUstreamBatchMemOpParams& one : operations) {
    const tracker::Side value{tracker::Side::Space::device, {one.waitValue.address, sizeof(uint32_t)}};
    if (one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || one.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
      transfer({{}, value});
    if (one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 || one.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
      transfer({value, {}});
  }
  return *this;
}

NewNode& NewNode::semaphores(std::span<const CUexternalSemaphore> semaphores) {
  if (!semaphores.data()) return *this;
  for (CUexternalSemaphore semaphore : semaphores) handle(Kind::external_semaphore, word(semaphore));
  return *this;
}

void NewNode::capture() {
  node_->captured = true;
  if (Graph* graph = call_.thread().capture_of(call_.stream()))
    call_.tracker().graphs.add_captured(*graph, done(), call_.thread_id());
}

uint64_t owner_of(Call& call, uint64_t node) {
  const auto* live = call.thread().find_live(Kind::graph_node, node);
  return live ? live->parent : 0;
}

void note_nodes(Call& call, uint64_t graph, std::span<const CUgraphNode> nodes) {
  for (CUgraphNode node : nodes) {
    if (node && !is_part_of(call, word(node), graph)) call.add_unowned(Kind::graph_node, word(node), graph);
  }
}

void note_inner_graphs(Call& call, uint64_t node, std::span<const CUgraph> graphs) {
  const auto graph = identify_node(call, node);
  const auto inner = graph ? call.tracker().graphs.inner_of(*graph, node) : tracker::Graphs::Inner();
  for (size_t index = 0; index < graphs.size(); ++index) {
    const auto note = index < inner.size() ? inner[index] : std::make_shared<Graph>();
    if (!is_part_of(call, word(graphs[index]), node))
      add_object(call, Kind::graph, word(graphs[index]), node, note);
  }
}

std::shared_ptr<Graph> identify_node(Call& call, uint64_t node) {
  tracker::Graphs& graphs = call.tracker().graphs;
  const uint64_t owner = owner_of(call, node);
  auto graph = graph_at(call.thread(), owner);
  // It may be any graph's.
  if (owner == 0) graphs.forget_all_nodes();
  if (!graph || graphs.id_of(*graph, node) != 0) return graph;
  std::vector<tracker::Graphs::ListedNode> listed;
  for (const auto& [handle, type] :
       cuda::nodes_of(reinterpret_cast<CUgraph>(owner)).value_or(std::vector<cuda::GraphNode>()))
    listed.push_back({word(handle), static_cast<Node::Type>(type)});
  graphs.learn_handles(*graph, listed, is_same_node);
  return graph;
}

}  // namespace rollcage::intercept::driver
