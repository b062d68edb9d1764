#include "intercept/driver/graph_nodes.hpp"

namespace rollcage::intercept::driver {

namespace {

void note_graphs(Call& call, const CUgraphNodeParams& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) call.note_returned(Kind::graph, word(node.graph.graph));
  if (node.type != CU_GRAPH_NODE_TYPE_CONDITIONAL || !node.conditional.phGraph_out) return;
  for (CUgraph body : std::span(node.conditional.phGraph_out, node.conditional.size))
    call.note_returned(Kind::graph, word(body));
}

}  // namespace

void SetNode::record(Call& call) {
  if (call.can_read(node_, sizeof *node_) && node_->type == CU_GRAPH_NODE_TYPE_KERNEL)
    kernel_.emplace(&node_->kernel).record(call);
}

void SetNode::check(Check& check) const {
  if (!rules::check_readable(check, node_, sizeof *node_, "nodeParams")) return;
  switch (node_->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      if (kernel_) kernel_->check(check);
      break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
      rules::check_handle(check, Kind::graph, node_->graph.graph, "graph");
      break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      rules::check_handle(check, Kind::event, node_->eventWait.event, "event");
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      rules::check_handle(check, Kind::event, node_->eventRecord.event, "event");
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      rules::check_handle(check, Kind::context, node_->memcpy.copyCtx, "copyCtx");
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      rules::check_handle(check, Kind::context, node_->memset.ctx, "ctx");
      break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      rules::check_handle(check, Kind::context, node_->memOp.ctx, "ctx");
      break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      rules::check_handle(check, Kind::context, node_->conditional.ctx, "ctx");
      break;
    default: break;
  }
}

void SetOperationsNode::check(Check& check) const {
  if (rules::check_readable(check, node_, sizeof *node_, "nodeParams"))
    rules::check_handle(check, Kind::context, node_->ctx, "ctx");
}

void InstantiateWithOptions::check(Check& check) const {
  if (rules::check_readable(check, options_, sizeof *options_, "instantiateParams") &&
      (options_->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) != 0) {
    rules::check_handle(check, Kind::stream, options_->hUploadStream, "hUploadStream");
  }
}

void SetNode::update(Call& call) {
  if (node_->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
    call.tracker().device.forget(node_->alloc.dptr, node_->alloc.bytesize);
  note_graphs(call, *node_);
}

// An event or a context in a node may have been destroyed since, so those are not taken to be alive.
void GetNode::update(Call& call) {
  if (node_->type == CU_GRAPH_NODE_TYPE_KERNEL) GetKernelNode(&node_->kernel).update(call);
  note_graphs(call, *node_);
}

}  // namespace rollcage::intercept::driver
