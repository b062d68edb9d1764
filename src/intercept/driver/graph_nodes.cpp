#include "intercept/driver/graph_nodes.hpp"

namespace rollcage::intercept::driver {

namespace {

void note_graphs(Call& call, const CUgraphNodeParams& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) note_returned(call, Kind::graph, word(node.graph.graph));
  if (node.type != CU_GRAPH_NODE_TYPE_CONDITIONAL || !node.conditional.phGraph_out) return;
  for (CUgraph body : std::span(node.conditional.phGraph_out, node.conditional.size))
    note_returned(call, Kind::graph, word(body));
}

}  // namespace

void SetNode::check(Call& call) {
  if (!call.check_readable(node_, sizeof *node_, "nodeParams")) return;
  switch (node_->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: SetKernelNode(&node_->kernel).check(call); break;
    case CU_GRAPH_NODE_TYPE_GRAPH: call.check_handle(Kind::graph, word(node_->graph.graph), "graph"); break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      call.check_handle(Kind::event, word(node_->eventWait.event), "event");
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      call.check_handle(Kind::event, word(node_->eventRecord.event), "event");
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      call.check_handle(Kind::context, word(node_->memcpy.copyCtx), "copyCtx");
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET: call.check_handle(Kind::context, word(node_->memset.ctx), "ctx"); break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      call.check_handle(Kind::context, word(node_->memOp.ctx), "ctx");
      break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      call.check_handle(Kind::context, word(node_->conditional.ctx), "ctx");
      break;
    default: break;
  }
}

void SetOperationsNode::check(Call& call) {
  if (call.check_readable(node_, sizeof *node_, "nodeParams"))
    call.check_handle(Kind::context, word(node_->ctx), "ctx");
}

void InstantiateWithOptions::check(Call& call) {
  if (call.check_readable(options_, sizeof *options_, "instantiateParams") &&
      (options_->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) != 0) {
    call.check_handle(Kind::stream, word(options_->hUploadStream), "hUploadStream");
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
