#include "intercept/driver/graph_nodes.hpp"

#include "intercept/driver/copies.hpp"
#include "rules/graphs.hpp"
#include "rules/handles.hpp"
#include "rules/pointers.hpp"

namespace rollcage::intercept::driver {
namespace {

// Each begins with all that its older form has.
template <class Member, class Older>
CUgraphNodeParams widened(CUgraphNodeType type, Member CUgraphNodeParams::*member, const Older& older) {
  static_assert(sizeof older <= sizeof(Member));
  CUgraphNodeParams node{type};
  std::memcpy(&(node.*member), &older, sizeof older);
  return node;
}

// The call's first handle is a graph to add to, an executable graph and then its node, or a node.
struct NodePlace {
  explicit NodePlace(const Call& call) {
    const auto parameters = call.entry().signature.parameters;
    const auto arguments = call.arguments();
    if (parameters[0].use != Parameter::Use::handle) {
      added_to = arguments[1];
    } else if (parameters[0].kind == Kind::graph_exec) {
      executable = arguments[0];
      node = arguments[1];
    } else {
      node = arguments[0];
    }
  }

  uint64_t added_to = 0;
  uint64_t executable = 0;
  uint64_t node = 0;
};

std::span<const CUgraph> inner_handles(const CUgraphNodeParams& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) return {&node.graph.graph, 1};
  if (node.type != CU_GRAPH_NODE_TYPE_CONDITIONAL || !node.conditional.phGraph_out) return {};
  return {node.conditional.phGraph_out, node.conditional.size};
}

bool takes_over_child(const CUgraphNodeParams& node) {
  return node.type == CU_GRAPH_NODE_TYPE_GRAPH && node.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
}

void check_array(Check& check, const void* array, uint64_t count, uint64_t size, const char* name) {
  if (count > 0 && !check.refusal)
    rules::check_readable(check, array, formats::multiply_add(count, size, 0), name);
}

template <class Description>
void check_semaphores(Check& check, const Description& node) {
  rules::check_handles(check, Kind::external_semaphore, node.extSemArray, node.numExtSems, "extSemArray");
  check_array(check, node.paramsArray, node.numExtSems, sizeof *node.paramsArray, "paramsArray");
}

}  // namespace

CUgraphNodeParams general_form(const CUDA_KERNEL_NODE_PARAMS_v1& kernel) {
  return widened(CU_GRAPH_NODE_TYPE_KERNEL, &CUgraphNodeParams::kernel, kernel);
}
CUgraphNodeParams general_form(const CUDA_KERNEL_NODE_PARAMS_v2& kernel) {
  return widened(CU_GRAPH_NODE_TYPE_KERNEL, &CUgraphNodeParams::kernel, kernel);
}
CUgraphNodeParams general_form(const CUDA_MEMCPY3D& copy) {
  return widened(CU_GRAPH_NODE_TYPE_MEMCPY, &CUgraphNodeParams::memcpy,
                 CUDA_MEMCPY_NODE_PARAMS{.copyParams = copy});
}
CUgraphNodeParams general_form(const CUDA_MEMSET_NODE_PARAMS& set) {
  return widened(CU_GRAPH_NODE_TYPE_MEMSET, &CUgraphNodeParams::memset, set);
}
CUgraphNodeParams general_form(const CUDA_HOST_NODE_PARAMS& host) {
  return widened(CU_GRAPH_NODE_TYPE_HOST, &CUgraphNodeParams::host, host);
}
CUgraphNodeParams general_form(const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS& signal) {
  return widened(CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL, &CUgraphNodeParams::extSemSignal, signal);
}
CUgraphNodeParams general_form(const CUDA_EXT_SEM_WAIT_NODE_PARAMS& wait) {
  return widened(CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT, &CUgraphNodeParams::extSemWait, wait);
}
CUgraphNodeParams general_form(const CUDA_MEM_ALLOC_NODE_PARAMS& allocation) {
  return widened(CU_GRAPH_NODE_TYPE_MEM_ALLOC, &CUgraphNodeParams::alloc, allocation);
}
CUgraphNodeParams general_form(const CUDA_BATCH_MEM_OP_NODE_PARAMS& operations) {
  return widened(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, &CUgraphNodeParams::memOp, operations);
}

void SetNode::record(Call& call) {
  if (node_.type != CU_GRAPH_NODE_TYPE_KERNEL) return;
  const CUDA_KERNEL_NODE_PARAMS_v3& kernel = node_.kernel;
  kernel_ = read_kernel_call(call, kernel.func ? word(kernel.func) : word(kernel.kern), kernel.kernelParams,
                             kernel.extra);
}

// Null if the description names none that the driver looks at.
CUcontext SetNode::context() const {
  switch (node_.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return node_.kernel.func ? nullptr : node_.kernel.ctx;
    case CU_GRAPH_NODE_TYPE_MEMCPY: return context_ ? context_ : node_.memcpy.copyCtx;
    case CU_GRAPH_NODE_TYPE_MEMSET: return context_ ? context_ : node_.memset.ctx;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: return node_.memOp.ctx;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return node_.conditional.ctx;
    default: return nullptr;
  }
}

void SetNode::check(Check& check) const {
  if (!rules::check_handle(check, Kind::context, context(), "ctx")) return;
  switch (node_.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      if (rules::check_handle(check, Kind::function, kernel_.handle(), "func")) kernel_.check_readable(check);
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY: rules::check_arrays(check, transfer_of(node_.memcpy.copyParams)); break;
    case CU_GRAPH_NODE_TYPE_HOST:
      rules::check_callable(check, reinterpret_cast<void*>(node_.host.fn), "fn");
      break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
      if (rules::check_handle(check, Kind::graph, node_.graph.graph, "graph"))
        rules::check_graph(check, word(node_.graph.graph), rules::GraphUse::copy);
      break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      rules::check_handle(check, Kind::event, node_.eventRecord.event, "event");
      break;
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL: check_semaphores(check, node_.extSemSignal); break;
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT: check_semaphores(check, node_.extSemWait); break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      check_array(check, node_.alloc.accessDescs, node_.alloc.accessDescCount, sizeof(CUmemAccessDesc),
                  "accessDescs");
      break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      check_array(check, node_.memOp.paramArray, node_.memOp.count, sizeof *node_.memOp.paramArray,
                  "paramArray");
      break;
    default: break;
  }
}

std::optional<CUresult> SetNode::forward(Call& call) {
  const NodePlace place(call);
  graph_ = place.node ? identify_node(call, place.node) : graph_at(call.thread(), place.added_to);
  // A description that came from the driver points into the node, until that changes.
  described_ = describe(call);
  return std::nullopt;
}

tracker::SharedNode SetNode::describe(Call& call) const {
  NewNode node(call, static_cast<Node::Type>(node_.type), word(context()));
  switch (node_.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return node.kernel(kernel_.handle(), kernel_.packed_arguments()).done();
    case CU_GRAPH_NODE_TYPE_MEMCPY: return node.transfer(transfer_of(node_.memcpy.copyParams)).done();
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      const CUDA_MEMSET_NODE_PARAMS_v2& set = node_.memset;
      return node.transfer({set_side(set.dst, set.elementSize, set.width, set.height, set.pitch), {}}).done();
    }
    case CU_GRAPH_NODE_TYPE_HOST: return node.host_function(node_.host.fn).done();
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return node.handle(Kind::event, word(node_.eventRecord.event)).done();
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
      return node.semaphores({node_.extSemSignal.extSemArray, node_.extSemSignal.numExtSems}).done();
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return node.semaphores({node_.extSemWait.extSemArray, node_.extSemWait.numExtSems}).done();
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return node.operations({node_.memOp.paramArray, node_.memOp.count}).done();
    default: return node.done();
  }
}

tracker::Graphs::Inner SetNode::inner_graphs(Call& call) const {
  tracker::Graphs::Inner inner;
  for (CUgraph handle : inner_handles(node_)) {
    const auto child =
        node_.type == CU_GRAPH_NODE_TYPE_GRAPH ? graph_at(call.thread(), word(handle)) : nullptr;
    inner.push_back(!child                    ? std::make_shared<Graph>()
                    : takes_over_child(node_) ? child
                                              : call.tracker().graphs.clone(*child));
  }
  return inner;
}

void SetNode::update(Call& call) {
  tracker::Tracker& tracker = call.tracker();
  if (kernel_.kernel()) note_function(call, kernel_);
  NodePlace place(call);
  if (place.executable) {
    const auto executable = call.thread().note_of<tracker::Executable>(Kind::graph_exec, place.executable);
    Graph alone;
    tracker.graphs.add(alone, described_, 0, inner_graphs(call));
    if (executable)
      tracker.executables.replace(*executable, graph_ ? tracker.graphs.id_of(*graph_, place.node) : 0,
                                  tracker.graphs.all_nodes(alone));
    return;
  }
  if (place.added_to) {
    place.node = HandleSlot(Kind::graph_node, reinterpret_cast<void*>(call.arguments()[0])).get();
    add_object(call, Kind::graph_node, place.node, place.added_to);
    if (graph_) tracker.graphs.add(*graph_, described_, place.node, inner_graphs(call));
  } else if (graph_) {
    tracker.graphs.replace(*graph_, place.node, described_, inner_graphs(call));
  }
  if (node_.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
    tracker.give_to_graph(node_.alloc.dptr, node_.alloc.bytesize);
  if (node_.type == CU_GRAPH_NODE_TYPE_CONDITIONAL || takes_over_child(node_))
    note_inner_graphs(call, place.node, inner_handles(node_));
}

void GetNode::update(Call& call) {
  if (node_->type == CU_GRAPH_NODE_TYPE_KERNEL) GetKernelNode(&node_->kernel).update(call);
  if (node_->type == CU_GRAPH_NODE_TYPE_HOST) node_->host.fn = recorder::behind_stand_in(node_->host.fn);
  if (const auto inner = inner_handles(*node_); !inner.empty())
    note_inner_graphs(call, call.arguments()[0], inner);
}

void ListNodes::update(Call& call) {
  const size_t last = std::bit_width(call.entry().signature.handles) - 1;
  const uint64_t handle = call.arguments()[last];
  const bool is_graph = call.entry().signature.parameters[last].kind == Kind::graph;
  for (const CUgraphNode* list : {nodes_, more_}) {
    if (list) note_nodes(call, is_graph ? handle : owner_of(call, handle), {list, std::min(room_, *count_)});
  }
}

std::optional<CUresult> ChangeNode::forward(Call& call) {
  if (node_) graph_ = identify_node(call, node_);
  return std::nullopt;
}

void DestroyNode::update(Call& call) {
  if (graph_) call.tracker().graphs.remove(*graph_, node_);
  call.tracker().end(Kind::graph_node, node_, call.moment(), call.serial_at_start());
}

void EnableNode::update(Call& call) {
  tracker::Tracker& tracker = call.tracker();
  if (const auto executable = call.thread().note_of<tracker::Executable>(Kind::graph_exec, executable_))
    tracker.executables.enable(*executable, graph_ ? tracker.graphs.id_of(*graph_, node_) : 0, enabled_);
}

}  // namespace rollcage::intercept::driver
