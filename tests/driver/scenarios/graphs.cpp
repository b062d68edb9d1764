// A graph that outlives something that it refers to, and graphs that only seem to.

#include <array>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

// Large enough to have pages of its own, which are unmapped when it is freed.
constexpr size_t kOwnPages = 8 * kMiB;

CUgraph storing(CUfunction kernel, CUdeviceptr out = on_device(4)) {
  return captured([=](CUstream stream) { must(launch_store(kernel, out, stream)); });
}

CUgraph copying(CUdeviceptr source) {
  return captured(
      [source, target = on_device(64)](CUstream stream) { must(cuMemcpyAsync(target, source, 64, stream)); });
}

CUresult replay(CUgraphExec executable) {
  return unless_refused(cuGraphLaunch(executable, nullptr),
                        [] { return cuCtxSynchronize() != CUDA_SUCCESS; });
}

// The second launch takes the quick path.
CUgraphExec running(CUgraph graph) {
  CUgraphExec executable = instantiated(graph);
  must(replay(executable));
  must(replay(executable));
  return executable;
}

CUgraphNode node_at(CUgraph graph, size_t index = 0) {
  std::array<CUgraphNode, 8> nodes{};
  size_t count = nodes.size();
  must(cuGraphGetNodes(graph, nodes.data(), &count));
  return nodes.at(index);
}

CUgraph parent_of(CUgraph child) {
  CUgraph parent = nullptr;
  CUgraphNode node = nullptr;
  must(cuGraphCreate(&parent, 0));
  must(cuGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
  return parent;
}

struct StoreNode : CUDA_KERNEL_NODE_PARAMS {
  StoreNode(CUfunction kernel, CUdeviceptr address)
      : CUDA_KERNEL_NODE_PARAMS{kernel, 1, 1, 1, 1, 1, 1, 0, arguments}, out(address) {}

  CUdeviceptr out;
  unsigned value = 7;
  void* arguments[2] = {&out, &value};
};

CUDA_MEMCPY3D copy_from(CUdeviceptr source) {
  return {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
          .srcDevice = source,
          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
          .dstDevice = on_device(64),
          .WidthInBytes = 64,
          .Height = 1,
          .Depth = 1};
}

// A kernel that writes to it once it is freed does not fault.
CUdeviceptr beside_another() {
  on_device(kPage);
  return on_device(kPage);
}

MISTAKE(graph_outlives_its_module, "function-unloaded", ERROR_INVALID_VALUE,
        "node       captured by cuLaunchKernel at") {
  CUmodule module = load();
  CUgraphExec executable = running(storing(function("store", module)));
  must(cuModuleUnload(module));
  return replay(executable);
}

// The driver does not notice, and the GPU runs whatever has been loaded in its place.
MISTAKE(graph_outlives_the_module_of_a_later_node, "function-unloaded", ERROR_INVALID_VALUE,
        "by cuModuleUnload") {
  CUmodule module = load();
  const CUdeviceptr out = on_device(4);
  CUgraphExec executable =
      running(captured([other = function(), kernel = function("store", module), out](CUstream stream) {
        for (CUfunction each : {other, other, kernel, kernel}) must(launch_store(each, out, stream));
      }));
  must(cuModuleUnload(module));
  std::string other = kernels_ptx();
  other.replace(other.find("%v; ret"), 2, "9");
  for (int count = 0; count < 8; ++count) function("store", load(other));
  return unless_refused(cuGraphLaunch(executable, nullptr), [&] {
    unsigned value = 0;
    return cuMemcpyDtoH(&value, out, sizeof value) != CUDA_SUCCESS || value != 7;
  });
}

MISTAKE(graph_is_instantiated_after_its_module, "function-unloaded", ERROR_INVALID_VALUE,
        "in cuGraphInstantiate") {
  CUmodule module = load();
  CUgraph graph = storing(function("store", module));
  CUgraphExec executable = nullptr;
  must(cuModuleUnload(module));
  return cuGraphInstantiate(&executable, graph, 0);
}

MISTAKE(graph_is_uploaded_after_its_library, "function-unloaded", ERROR_INVALID_VALUE, "by cuLibraryUnload") {
  CUlibrary library = load_library();
  CUkernel kernel = nullptr;
  must(cuLibraryGetKernel(&kernel, library, "store"));
  CUgraphExec executable = instantiated(storing(reinterpret_cast<CUfunction>(kernel)));
  must(cuLibraryUnload(library));
  return cuGraphUpload(executable, nullptr);
}

MISTAKE(update_from_a_graph_that_outlived_its_module, "function-unloaded", ERROR_INVALID_VALUE,
        "in cuGraphExecUpdate") {
  CUmodule module = load();
  CUgraph graph = storing(function("store", module));
  CUgraphExec executable = running(storing(function()));
  CUgraphExecUpdateResultInfo result{};
  must(cuModuleUnload(module));
  return cuGraphExecUpdate(executable, graph, &result);
}

MISTAKE(child_of_a_clone_outlives_its_module, "function-unloaded", ERROR_INVALID_VALUE, "kernel     store") {
  CUmodule module = load();
  CUgraph child = storing(function("store", module));
  CUgraph parent = parent_of(child);
  CUgraph clone = nullptr;
  must(cuGraphClone(&clone, parent));
  CUgraphExec executable = running(clone);
  for (CUgraph graph : {child, parent, clone}) must(cuGraphDestroy(graph));
  must(cuModuleUnload(module));
  return replay(executable);
}

GPU_MISTAKE(graph_outlives_its_context, "context-destroyed", ERROR_INVALID_VALUE, "by cuCtxDestroy") {
  CUkernel kernel = nullptr;
  must(cuLibraryGetKernel(&kernel, load_library(), "store"));
  CUcontext context = new_context();
  CUgraphExec executable = running(storing(reinterpret_cast<CUfunction>(kernel)));
  must(cuCtxDestroy(context));
  return replay(executable);
}

MISTAKE(graph_outlives_its_event, "event-destroyed", ERROR_INVALID_VALUE, "captured by cuStreamWaitEvent") {
  CUevent event = new_event();
  CUgraphExec executable = running(
      captured([=](CUstream stream) { must(cuStreamWaitEvent(stream, event, CU_EVENT_WAIT_EXTERNAL)); }));
  must(cuEventDestroy(event));
  return replay(executable);
}

GPU_MISTAKE(graph_outlives_its_array, "array-destroyed", ERROR_INVALID_VALUE, "captured by cuMemcpy3DAsync") {
  CUDA_MEMCPY3D copy = copy_from(on_device(64));
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = new_array();
  CUgraphExec executable = running(captured([&](CUstream stream) { must(cuMemcpy3DAsync(&copy, stream)); }));
  must(cuArrayDestroy(copy.dstArray));
  return replay(executable);
}

MISTAKE(graph_copies_freed_device_memory, "device-memory-freed", ERROR_INVALID_VALUE,
        "captured by cuMemcpyAsync") {
  const CUdeviceptr source = on_device(kOwnPages);
  CUgraphExec executable = running(copying(source));
  must(cuMemFree(source));
  return replay(executable);
}

MISTAKE(graph_is_instantiated_after_its_memory, "device-memory-freed", ERROR_INVALID_VALUE,
        "in cuGraphInstantiate") {
  const CUdeviceptr source = on_device(kOwnPages);
  CUgraph graph = copying(source);
  CUgraphExec executable = nullptr;
  must(cuMemFree(source));
  return cuGraphInstantiate(&executable, graph, 0);
}

GPU_MISTAKE(graph_sets_freed_device_memory, "device-memory-freed", ERROR_INVALID_VALUE,
            "a graph's memset node") {
  const CUdeviceptr target = on_device(kOwnPages);
  CUgraph graph = captured([=](CUstream stream) { must(cuMemsetD8Async(target, 1, 64, stream)); });
  CUgraphExec executable = nullptr;
  must(cuMemFree(target));
  return cuGraphInstantiate(&executable, graph, 0);
}

MISTAKE(graph_copies_unmapped_device_memory, "device-memory-freed", ERROR_INVALID_VALUE, "by cuMemUnmap") {
  const CUdeviceptr source = mapped_on_device();
  CUgraphExec executable = running(copying(source));
  must(cuMemUnmap(source, 4 * kMiB));
  return replay(executable);
}

MISTAKE(graph_copies_freed_pinned_memory, "pinned-memory-freed", ERROR_INVALID_VALUE, "by cuMemFreeHost") {
  char* source = pinned(64);
  CUgraphExec executable = running(copying(address_of(source)));
  must(cuMemFreeHost(source));
  return replay(executable);
}

MISTAKE(graph_copies_unregistered_memory, "pinned-memory-freed", ERROR_INVALID_VALUE,
        "has been unregistered") {
  char* source = on_host(kPage);
  must(cuMemHostRegister(source, kPage, 0));
  CUgraphExec executable = running(copying(address_of(source)));
  must(cuMemHostUnregister(source));
  return replay(executable);
}

MISTAKE(graph_copies_unmapped_host_memory, "host-range-invalid", ERROR_INVALID_VALUE,
        "a graph's copy node would read") {
  char* source = on_host(kPage);
  CUgraphExec executable = running(copying(address_of(source)));
  mprotect(source, kPage, PROT_NONE);
  return replay(executable);
}

MISTAKE(graph_calls_unmapped_code, "host-range-invalid", ERROR_INVALID_VALUE,
        "a function that is not mapped") {
  char* code = on_host(kPage, PROT_READ | PROT_WRITE | PROT_EXEC);
  *code = '\xc3';  // ret
  CUgraphExec executable = running(captured(
      [=](CUstream stream) { must(cuLaunchHostFunc(stream, reinterpret_cast<CUhostFn>(code), nullptr)); }));
  mprotect(code, kPage, PROT_NONE);
  return replay(executable);
}

MISTAKE(added_node_is_given_freed_memory, "argument-freed", SUCCESS,
        "given its parameters by cuGraphAddKernelNode") {
  const StoreNode store(function(), beside_another());
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  must(cuGraphCreate(&graph, 0));
  must(cuGraphAddKernelNode(&node, graph, nullptr, 0, &store));
  CUgraphExec executable = running(graph);
  must(cuMemFree(store.out));
  return replay(executable);
}

MISTAKE(new_buffer_of_a_node_is_freed, "argument-freed", SUCCESS, "by cuGraphExecKernelNodeSetParams") {
  const StoreNode store(function(), beside_another());
  CUgraph graph = storing(store.func);
  CUgraphExec executable = running(graph);
  must(cuGraphExecKernelNodeSetParams(executable, node_at(graph), &store));
  must(replay(executable));
  must(cuMemFree(store.out));
  return replay(executable);
}

MISTAKE(node_beside_a_changed_one_is_still_checked, "argument-freed", SUCCESS, "captured by cuLaunchKernel") {
  const StoreNode store(function(), on_device(4));
  const CUdeviceptr kept = beside_another();
  CUgraph graph = captured([&](CUstream stream) {
    for (const CUdeviceptr out : {store.out, kept}) must(launch_store(store.func, out, stream));
  });
  CUgraphExec executable = running(graph);
  must(cuGraphExecKernelNodeSetParams(executable, node_at(graph), &store));
  must(cuMemFree(kept));
  return replay(executable);
}

MISTAKE(body_that_need_not_run_copies_freed_memory, "device-memory-freed", SUCCESS,
        "warning[device-memory-freed]") {
  const CUdeviceptr source = on_device(kOwnPages);
  const CUdeviceptr target = on_device(64);
  CUstream stream = new_stream();
  CUgraph graph = nullptr;
  must(cuGraphCreate(&graph, 0));
  CUgraph body = add_conditional(graph, false);
  must(cuStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
  must(cuMemcpyAsync(target, source, 64, stream));
  must(cuStreamEndCapture(stream, &body));
  CUgraphExec executable = running(graph);
  must(cuMemFree(source));
  return replay(executable);
}

CUresult replay_with_node_disabled(bool enabled_again) {
  CUmodule module = load();
  CUgraph graph = storing(function("store", module));
  CUgraphNode node = node_at(graph);
  CUgraphExec executable = running(graph);
  must(cuGraphNodeSetEnabled(executable, node, 0));
  must(replay(executable));
  if (enabled_again) must(cuGraphNodeSetEnabled(executable, node, 1));
  must(cuModuleUnload(module));
  return replay(executable);
}

CORRECT(disabled_node_outlives_its_module, SUCCESS) {
  return replay_with_node_disabled(false);
}

MISTAKE(node_that_is_enabled_again_outlives_its_module, "function-unloaded", ERROR_INVALID_VALUE,
        "in cuGraphLaunch") {
  return replay_with_node_disabled(true);
}

CORRECT(graph_is_updated_before_its_buffer_and_module_end, SUCCESS) {
  CUmodule module = load();
  const CUdeviceptr old = on_device(kOwnPages);
  CUgraphExec executable = running(storing(function("store", module), old));
  CUgraphExecUpdateResultInfo result{};
  must(cuGraphExecUpdate(executable, storing(function()), &result));
  must(cuMemFree(old));
  must(cuModuleUnload(module));
  return replay(executable);
}

CORRECT(captured_nodes_are_given_new_buffers_before_the_old_end, SUCCESS) {
  const StoreNode store(function(), on_device(4));
  const CUDA_MEMCPY3D copy = copy_from(on_device(64));
  const CUdeviceptr old = on_device(kOwnPages);
  CUgraph graph = captured([&](CUstream stream) {
    must(launch_store(store.func, store.out, stream));
    must(cuMemcpyDtoDAsync(copy.dstDevice, old, 64, stream));
    must(launch_store(store.func, old, stream));
  });
  CUgraphExec executable = running(graph);
  must(cuGraphExecMemcpyNodeSetParams(executable, node_at(graph, 1), &copy, primary_context()));
  must(cuGraphExecKernelNodeSetParams(executable, node_at(graph, 2), &store));
  must(cuGraphMemcpyNodeSetParams(node_at(graph, 1), &copy));
  must(cuGraphKernelNodeSetParams(node_at(graph, 2), &store));
  must(cuMemFree(old));
  running(graph);
  return replay(executable);
}

CORRECT(node_is_changed_after_an_update_from_another_graph, SUCCESS) {
  const StoreNode store(function(), on_device(4));
  const CUdeviceptr old = on_device(kOwnPages);
  CUgraph first = storing(store.func);
  CUgraphExec executable = running(first);
  CUgraphExecUpdateResultInfo result{};
  must(cuGraphExecUpdate(executable, storing(store.func, old), &result));
  must(cuGraphExecKernelNodeSetParams(executable, node_at(first), &store));
  must(cuMemFree(old));
  return replay(executable);
}

CORRECT(child_is_given_a_new_buffer_before_the_old_ends, SUCCESS) {
  const StoreNode store(function(), on_device(4));
  const CUdeviceptr old = on_device(kOwnPages);
  CUgraph parent = nullptr;
  must(cuGraphClone(&parent, parent_of(storing(store.func, old))));
  CUgraphExec executable = running(parent);
  CUgraph child = nullptr;
  must(cuGraphExecChildGraphNodeSetParams(executable, node_at(parent), storing(store.func)));
  must(cuGraphChildGraphNodeGetGraph(node_at(parent), &child));
  must(cuGraphKernelNodeSetParams(node_at(child), &store));
  must(cuMemFree(old));
  running(parent);
  return replay(executable);
}

CORRECT(node_is_given_the_parameters_that_it_has, SUCCESS) {
  CUgraph graph = storing(function());
  CUDA_KERNEL_NODE_PARAMS kernel{};
  must(cuGraphKernelNodeGetParams(node_at(graph), &kernel));
  kernel.gridDimX = 2;
  must(cuGraphKernelNodeSetParams(node_at(graph), &kernel));
  return replay(instantiated(graph));
}

DOUBLE_CORRECT(child_is_replaced_and_then_changed, SUCCESS) {
  CUmodule module = load();
  CUgraph parent = parent_of(storing(function()));
  CUgraph child = nullptr;
  CUgraphNodeParams other{CU_GRAPH_NODE_TYPE_GRAPH};
  other.graph.graph = storing(function("store", module));
  const StoreNode store(function(), on_device(4));
  must(cuGraphChildGraphNodeGetGraph(node_at(parent), &child));
  must(cuGraphNodeSetParams(node_at(parent), &other));
  must(cuGraphKernelNodeSetParams(node_at(child), &store));
  must(cuModuleUnload(module));
  return replay(instantiated(parent));
}

CORRECT(node_is_removed_after_its_buffer_has_ended, SUCCESS) {
  const CUdeviceptr old = on_device(kOwnPages);
  CUgraph graph = copying(old);
  CUgraph clone = nullptr;
  must(cuMemFree(old));
  must(cuGraphClone(&clone, graph));
  must(cuGraphDestroyNode(node_at(clone)));
  return replay(instantiated(clone));
}

// As a server that sleeps does.
CORRECT(memory_of_a_graph_is_mapped_again, SUCCESS) {
  const CUdeviceptr source = mapped_on_device();
  CUgraph graph = copying(source);
  CUgraphExec executable = running(graph);
  must(cuMemUnmap(source, 2 * kMiB));
  CUgraphExec later = instantiated(graph);
  map_at(source);
  must(replay(later));
  return replay(executable);
}

GPU_CORRECT(memory_of_a_graph_is_allocated_again, SUCCESS) {
  const CUdeviceptr source = on_device(kOwnPages);
  CUgraphExec executable = running(copying(source));
  must(cuMemFree(source));
  expect(on_device(kOwnPages) == source);
  return replay(executable);
}

GPU_CORRECT(graph_copies_its_own_memory, SUCCESS) {
  return replay(running(captured([kernel = function(), out = on_device(4)](CUstream stream) {
    CUdeviceptr own = 0;
    must(cuMemAllocAsync(&own, kOwnPages, stream));
    must(launch_store(kernel, own, stream));
    must(cuMemcpyAsync(out, own, 4, stream));
    must(cuMemFreeAsync(own, stream));
  })));
}

CORRECT(graph_is_destroyed_while_it_runs, SUCCESS) {
  spin(0);
  CUgraph graph = captured([](CUstream stream) { spin(0.2, stream); });
  CUgraphExec executable = instantiated(graph);
  must(cuGraphLaunch(executable, nullptr));
  must(cuGraphExecDestroy(executable));
  must(cuGraphDestroy(graph));
  return cuCtxSynchronize();
}

// Its address may be that of a node that has ended.
CORRECT(node_that_an_update_objects_to_is_looked_at, SUCCESS) {
  CUfunction kernel = function();
  CUgraphExec executable = running(storing(kernel));
  CUgraph ended = copying(on_device(64));
  node_at(ended);
  must(cuGraphDestroy(ended));
  CUgraphExecUpdateResultInfo result{};
  CUgraphNodeType type{};
  expect(cuGraphExecUpdate(executable, copying(on_device(64)), &result) ==
         CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  return cuGraphNodeGetType(result.errorNode, &type);
}

MISTAKE(node_of_a_destroyed_graph_is_destroyed, "graph-destroyed", ERROR_INVALID_VALUE,
        "with its owner, by cuGraphDestroy") {
  CUgraph graph = storing(function());
  CUgraphNode node = node_at(graph);
  must(cuGraphDestroy(graph));
  return cuGraphDestroyNode(node);
}

MISTAKE(node_depends_on_a_destroyed_one, "graph-destroyed", ERROR_INVALID_VALUE, "by cuGraphDestroyNode") {
  CUgraph graph = storing(function());
  CUgraphNode node = node_at(graph);
  CUgraphNode added = nullptr;
  must(cuGraphDestroyNode(node));
  return cuGraphAddEmptyNode(&added, graph, &node, 1);
}

}  // namespace
}  // namespace scenarios
