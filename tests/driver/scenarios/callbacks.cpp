// Functions of the program's that the driver calls.

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

void add_one(void* count) {
  ++*static_cast<int*>(count);
}

CORRECT(callbacks_get_their_own_arguments, SUCCESS) {
  static CUstream stream = new_stream();
  int count = 0;
  const CUstreamCallback callback = [](CUstream given, CUresult status, void* data) {
    if (given == stream && status == CUDA_SUCCESS) add_one(data);
  };
  must(cuLaunchHostFunc(stream, add_one, &count));
  must(cuStreamAddCallback(stream, callback, &count, 0));
  must(cuStreamSynchronize(stream));
  expect(count == 2);
  return CUDA_SUCCESS;
}

// More of them than there are stand-ins.
CORRECT(host_nodes_keep_their_functions_and_data, SUCCESS) {
  constexpr size_t kFunctions = 1100;
  int count = 0;
  CUgraph graph = captured([&](CUstream stream) { must(cuLaunchHostFunc(stream, add_one, &count)); });
  CUgraphNode node = nullptr;
  size_t one = 1;
  CUDA_HOST_NODE_PARAMS found{};
  must(cuGraphGetNodes(graph, &node, &one));
  must(cuGraphHostNodeGetParams(node, &found));
  expect(found.fn == add_one && found.userData == &count);
  char* code = on_host(kPage, PROT_READ | PROT_WRITE | PROT_EXEC);
  for (size_t index = 0; index < kFunctions; ++index) {
    std::string_view("\xff\x07\xc3").copy(code + 3 * index, 3);  // inc dword [rdi]; ret
    const CUDA_HOST_NODE_PARAMS given{reinterpret_cast<CUhostFn>(code + 3 * index), &count};
    CUgraphNode before = node;
    must(cuGraphAddHostNode(&node, graph, &before, 1, &given));
    must(cuGraphHostNodeGetParams(node, &found));
    expect(found.fn == given.fn);
  }
  CUgraphExec executable = instantiated(graph);
  for (int run = 0; run < 2; ++run) must(cuGraphLaunch(executable, nullptr));
  must(cuCtxSynchronize());
  expect(count == 2 * (kFunctions + 1));
  return CUDA_SUCCESS;
}

MISTAKE(host_function_is_not_mapped, "host-range-invalid", ERROR_INVALID_VALUE, "not in mapped code") {
  const CUresult result =
      cuLaunchHostFunc(nullptr, reinterpret_cast<CUhostFn>(on_host(kPage, PROT_NONE)), nullptr);
  cuCtxSynchronize();
  return result;
}

struct UserObject {
  UserObject() {
    must(cuUserObjectCreate(&handle, &destructions, add_one, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    must(cuGraphCreate(&graph, 0));
  }

  // The driver may accept one that has ended, and count in freed memory.
  CUresult retain() const {
    return unless_refused(cuGraphRetainUserObject(graph, handle, 1, 0), [&] { return destructions > 0; });
  }

  int destructions = 0;
  CUuserObject handle = nullptr;
  CUgraph graph = nullptr;
};

MISTAKE(user_object_is_used_after_its_release, "handle-destroyed", ERROR_INVALID_VALUE,
        "by cuUserObjectRelease") {
  UserObject object;
  must(cuUserObjectRelease(object.handle, 1));
  return object.retain();
}

CUresult retain_after_moving(bool its_graph_ends) {
  UserObject object;
  CUgraph owner = nullptr;
  must(cuGraphCreate(&owner, 0));
  must(cuGraphRetainUserObject(owner, object.handle, 1, 0));
  must(cuUserObjectRelease(object.handle, 1));
  if (its_graph_ends) must(cuGraphDestroy(owner));
  return object.retain();
}

MISTAKE(user_object_outlives_its_last_graph, "handle-destroyed", ERROR_INVALID_VALUE, "its last reference") {
  return retain_after_moving(true);
}

CORRECT(user_object_lasts_while_a_graph_holds_it, SUCCESS) {
  return retain_after_moving(false);
}

}  // namespace
}  // namespace scenarios
