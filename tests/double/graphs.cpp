#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <span>

#include "double/double.hpp"

struct CUuserObject_st : cuda_double::Owned {
  CUDA_HOST_NODE_PARAMS destructor;
  unsigned references;
};

namespace cuda_double {
namespace {

CUgraphNode add(CUgraph graph, const CUgraphNode_st& node) {
  crash_unless_alive(graph);
  CUgraphNode added = graph->nodes.emplace_back(new CUgraphNode_st(node));
  added->graph = graph;
  return added;
}

CUgraph clone(CUgraph graph) {
  crash_unless_alive(graph);
  auto* made = new CUgraph_st;
  for (CUgraphNode node : graph->nodes) {
    CUgraphNode copy = add(made, *node);
    copy->original = node;
    if (node->inner) copy->inner = clone(node->inner);
  }
  return made;
}

bool has_its_code(CUgraph graph) {
  return std::ranges::all_of(graph->nodes, [](CUgraphNode node) {
    return !node->enabled ||
           (node->kernel ? node->kernel->module->alive() : !node->inner || has_its_code(node->inner));
  });
}

// What a launch does not look up again, instantiating does.
void follow_references(CUgraph graph) {
  for (CUgraphNode node : graph->nodes) {
    if (node->handle) crash_unless_alive(node->handle);
    if (!std::ranges::all_of(node->blocks, find_allocation)) raise(SIGSEGV);
    if (node->inner) follow_references(node->inner);
  }
}

Work run_nodes(CUgraph graph) {
  Work whole;
  for (CUgraphNode node : graph->nodes) {
    if (!node->enabled) continue;
    if (node->handle) crash_unless_alive(node->handle);
    const Work work = node->kernel  ? run(*node->kernel, node->arguments)
                      : node->inner ? run_nodes(node->inner)
                                    : Work();
    whole = {whole.lasts + work.lasts, whole.fault ? whole.fault : work.fault};
    if (node->host.fn) queue_callback([host = node->host] { host.fn(host.userData); });
    if (node->type != CU_GRAPH_NODE_TYPE_MEMCPY) continue;
    if (!std::ranges::all_of(node->blocks, find_allocation)) raise(SIGSEGV);
    cuMemcpy(node->arguments[0], node->arguments[1], node->arguments[2]);
  }
  return whole;
}

CUgraphNode_st kernel_node(const CUDA_KERNEL_NODE_PARAMS& given) {
  crash_unless_alive(given.func->module);
  CUgraphNode_st node{{}, CU_GRAPH_NODE_TYPE_KERNEL, given.func, {0, 0}};
  for (size_t index = 0; index < std::min<size_t>(2, given.func->parameters.size()); ++index)
    std::memcpy(&node.arguments[index], given.kernelParams[index],
                std::min<size_t>(8, given.func->parameters[index].second));
  return node;
}

CUgraphNode_st described_copy(const CUDA_MEMCPY3D& copy) {
  return copy_node(copy.dstDevice, copy.srcDevice, copy.WidthInBytes);
}

CUresult describe(CUgraphNode node, const CUgraphNode_st& as) {
  crash_unless_alive(node);
  std::ranges::fill(node->shown, nullptr);
  node->kernel = as.kernel;
  node->arguments = as.arguments;
  node->blocks = as.blocks;
  return initialized();
}

CUgraphNode node_of(CUgraphExec executable, CUgraphNode original) {
  crash_unless_alive(original);
  return *std::ranges::find(executable->graph->nodes, original, &CUgraphNode_st::original);
}

}  // namespace

bool capture(CUstream stream, const CUgraphNode_st& node) {
  return stream > CU_STREAM_PER_THREAD && stream->in_capture() && add(stream->origin()->graph, node);
}

CUgraphNode_st copy_node(uint64_t to, uint64_t from, size_t size) {
  CUgraphNode_st node{{}, CU_GRAPH_NODE_TYPE_MEMCPY, nullptr, {to, from, size}};
  std::ranges::copy_if(std::array{to, from}, std::back_inserter(node.blocks), [](uint64_t address) {
    const auto* found = find_allocation(address);
    return found && found->second.context;  // not a pool's block, nor a mapping
  });
  return node;
}

void free_graph(CUgraph graph) {
  destroy(graph);
  for (CUgraphNode node : graph->nodes) {
    node->destroyed = true;
    if (node->inner) free_graph(node->inner);
  }
  for (CUuserObject object : graph->objects) cuUserObjectRelease(object, 1);
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  *graph = new CUgraph_st;
  return initialized();
}

CUresult cuGraphClone(CUgraph* made, CUgraph graph) {
  *made = clone(graph);
  return has_its_code(graph) ? initialized() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned /*flags*/) {
  follow_references(graph);
  std::ofstream(path) << "digraph dot {}\n";
  return initialized();
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER(initialized());
  free_graph(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  ENTER(initialized());
  CUgraph own = clone(graph);
  if (!has_its_code(own)) return CUDA_ERROR_INVALID_VALUE;
  follow_references(own);
  *executable = new CUgraphExec_st{{}, own};
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS* options) {
  if (options->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) crash_unless_alive(options->hUploadStream);
  return cuGraphInstantiate(executable, graph, 0);
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* result) {
  ENTER(initialized());
  *result = {};
  for (size_t index = 0; index < graph->nodes.size(); ++index) {
    CUgraphNode given = graph->nodes[index];
    CUgraphNode own = executable->graph->nodes.at(index);
    if (own->type != given->type || !has_its_code(graph)) {
      *result = {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, given};
      return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    }
    describe(own, *given);
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return destroy(executable);
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream /*stream*/) {
  crash_unless_alive(executable);
  if (!has_its_code(executable->graph)) raise(SIGSEGV);
  return usable();
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const InContextOf its(stream);
  ENTER(cuGraphUpload(executable, stream));
  const Work whole = run_nodes(executable->graph);
  if (!executable->graph->nodes.empty()) enqueue(stream, whole, &executable->slot);
  return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph /*graph*/,
                                        CUcontext /*context*/, unsigned value, unsigned /*flags*/) {
  *handle = value;
  return initialized();
}

CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/,
                        const CUgraphEdgeData* /*edges*/, size_t /*count*/, CUgraphNodeParams* description) {
  *node = add(graph, {{}, description->type});
  if (description->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    *(description->conditional.phGraph_out = &(*node)->inner) = new CUgraph_st;
    (*node)->enabled = description->conditional.handle != 0;
  }
  return initialized();
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count) {
  for (CUgraphNode earlier : std::span(after, count)) crash_unless_alive(earlier);
  *node = add(graph, {});
  return initialized();
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/,
                              size_t /*count*/, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  *node = add(graph, kernel_node(*kernel));
  return initialized();
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/, size_t /*count*/,
                            const CUDA_HOST_NODE_PARAMS* host) {
  *node = add(graph, {.type = CU_GRAPH_NODE_TYPE_HOST, .host = *host});
  return initialized();
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/,
                                  size_t /*count*/, CUgraph child) {
  *node = add(graph, {.type = CU_GRAPH_NODE_TYPE_GRAPH, .inner = clone(child)});
  return initialized();
}

CUresult cuGraphDestroyNode(CUgraphNode node) {
  std::erase(node->graph->nodes, node);
  return destroy(node);
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return describe(node, kernel_node(*kernel));
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* child) {
  node->inner->nodes = clone(child->graph.graph)->nodes;
  return initialized();
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* copy) {
  return describe(node, described_copy(*copy));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return cuGraphKernelNodeSetParams(node_of(executable, node), kernel);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D* copy,
                                        CUcontext /*context*/) {
  return cuGraphMemcpyNodeSetParams(node_of(executable, node), copy);
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child) {
  node_of(executable, node)->inner = clone(child);
  return initialized();
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  node_of(executable, node)->enabled = enabled != 0;
  return initialized();
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  crash_unless_alive(graph);
  if (nodes) std::copy_n(graph->nodes.begin(), std::min(*count, graph->nodes.size()), nodes);
  *count = graph->nodes.size();
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  crash_unless_alive(node);
  *type = node->type;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  node->shown = {&node->arguments[0], &node->arguments[1]};
  *kernel = {node->kernel, 1, 1, 1, 1, 1, 1, 0, node->shown.data()};
  return initialized();
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* host) {
  *host = node->host;
  return initialized();
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
  *child = node->inner;
  return initialized();
}

CUresult cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destructor, unsigned references,
                            unsigned /*flags*/) {
  *object = new CUuserObject_st{{}, {destructor, data}, references};
  return initialized();
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  crash_unless_alive(object);
  if ((object->references -= count) > 0) return initialized();
  object->destructor.fn(object->destructor.userData);
  return destroy(object);
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  crash_unless_alive(object);
  if (flags != CU_GRAPH_USER_OBJECT_MOVE) object->references += count;
  graph->objects.insert(graph->objects.end(), count, object);
  return initialized();
}
