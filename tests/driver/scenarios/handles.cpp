#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

CUstream destroyed_stream() {
  CUstream stream = new_stream();
  must(cuStreamDestroy(stream));
  return stream;
}

template <class Make>
auto made_in_destroyed_context(Make make) {
  CUcontext context = new_context();
  const auto made = make();
  must(cuCtxDestroy(context));
  return made;
}

CUgraphExec new_executable() {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  must(cuGraphCreate(&graph, 0));
  must(cuGraphInstantiate(&executable, graph, 0));
  must(cuGraphDestroy(graph));
  return executable;
}

CUmemoryPool new_pool() {
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemoryPool pool = nullptr;
  must(cuMemPoolCreate(&pool, &properties));
  return pool;
}

CUresult allocate() {
  CUdeviceptr address = 0;
  return cuMemAlloc(&address, 4);
}

// Goes on as the child, whose ending the parent copies.
void become_child() {
  const pid_t child = fork();
  if (child == 0) return;
  int status = 0;
  waitpid(child, &status, 0);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

MISTAKE(stream_destroyed_twice, "stream-destroyed", ERROR_INVALID_HANDLE, "earlier by cuStreamDestroy, at") {
  return cuStreamDestroy(destroyed_stream());
}

MISTAKE(copy_on_destroyed_stream, "stream-destroyed", ERROR_INVALID_HANDLE, "in new_stream") {
  const CUdeviceptr source = on_device(kPage);
  return cuMemcpyDtoHAsync(on_host(kPage), source, kPage, destroyed_stream());
}

MISTAKE(launch_on_destroyed_stream, "stream-destroyed", ERROR_INVALID_HANDLE, "cuLaunchKernelEx was given") {
  CUfunction kernel = function("ignore");
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, destroyed_stream()};
  void* arguments[] = {&kernel};
  return cuLaunchKernelEx(&config, kernel, arguments, nullptr);
}

MISTAKE(per_thread_variant_by_address, "stream-destroyed", ERROR_INVALID_HANDLE,
        "cuMemcpyDtoHAsync was given") {
  decltype(&cuMemcpyDtoHAsync) copy = nullptr;
  must(cuGetProcAddress("cuMemcpyDtoHAsync", reinterpret_cast<void**>(&copy), 12000,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
  expect(copy != cuMemcpyDtoHAsync);
  const CUdeviceptr source = on_device(kPage);
  must(copy(on_host(kPage), source, kPage, nullptr));
  return copy(on_host(kPage), source, kPage, destroyed_stream());
}

MISTAKE(stream_of_destroyed_context, "stream-destroyed", ERROR_CONTEXT_IS_DESTROYED, "by cuCtxDestroy") {
  return cuStreamSynchronize(made_in_destroyed_context(new_stream));
}

MISTAKE(stream_after_reset, "stream-destroyed", ERROR_CONTEXT_IS_DESTROYED, "by cuDevicePrimaryCtxReset") {
  CUstream stream = new_stream();
  must(cuStreamQuery(stream));
  reset_device();
  return cuStreamQuery(stream);
}

MISTAKE(stream_after_last_release, "stream-destroyed", ERROR_CONTEXT_IS_DESTROYED,
        "by cuDevicePrimaryCtxRelease") {
  CUstream stream = new_stream();
  must(cuDevicePrimaryCtxRelease(0));
  return cuStreamQuery(stream);
}

CORRECT(stream_after_one_of_two_releases, SUCCESS) {
  CUstream stream = new_stream();
  CUcontext again = nullptr;
  must(cuDevicePrimaryCtxRetain(&again, 0));
  must(cuDevicePrimaryCtxRelease(0));
  return cuStreamQuery(stream);
}

MISTAKE(stream_after_last_detach, "stream-destroyed", ERROR_CONTEXT_IS_DESTROYED, "by cuCtxDetach") {
  CUcontext context = new_context();
  CUstream stream = new_stream();
  must(cuCtxDetach(context));
  return cuStreamQuery(stream);
}

CORRECT(stream_after_one_of_two_detaches, SUCCESS) {
  CUcontext context = new_context();
  CUstream stream = new_stream();
  must(cuCtxAttach(&context, 0));
  must(cuCtxDetach(context));
  return cuStreamQuery(stream);
}

MISTAKE(stream_of_destroyed_green_context, "stream-destroyed", ERROR_CONTEXT_IS_DESTROYED,
        "by cuGreenCtxDestroy") {
  const auto green = reinterpret_cast<CUgreenCtx>(new_green_context());
  CUstream stream = nullptr;
  must(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  must(cuGreenCtxDestroy(green));
  return cuStreamQuery(stream);
}

CORRECT(the_rest_outlives_a_green_context, SUCCESS) {
  CUcontext green = new_green_context();
  must(cuCtxPushCurrent(green));
  CUevent event = new_event();
  CUfunction kernel = function();
  const CUdeviceptr out = on_device(4);
  must(cuCtxPopCurrent(&green));
  must(cuGreenCtxDestroy(reinterpret_cast<CUgreenCtx>(green)));
  must(launch_store(kernel, out));
  return cuEventDestroy(event);
}

MISTAKE(green_context_destroyed_twice, "context-destroyed", ERROR_CONTEXT_IS_DESTROYED, "green context") {
  const auto green = reinterpret_cast<CUgreenCtx>(new_green_context());
  must(cuGreenCtxDestroy(green));
  return cuGreenCtxDestroy(green);
}

CORRECT(stream_outlives_another_context, SUCCESS) {
  CUstream stream = new_stream();
  made_in_destroyed_context(new_stream);
  return cuStreamQuery(stream);
}

CORRECT(handles_issued_again_across_threads, SUCCESS) {
  CUcontext context = nullptr;
  must(cuCtxGetCurrent(&context));
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([context] {
      must(cuCtxSetCurrent(context));
      for (int round = 0; round < 300; ++round) {
        CUstream stream = new_stream();
        CUevent event = new_event();
        CUdeviceptr block = 0;
        must(cuMemAllocAsync(&block, kPage, stream));
        must(cuEventRecord(event, stream));
        must(cuMemFreeAsync(block, stream));
        must(cuEventDestroy(event));
        must(cuStreamDestroy(stream));
      }
    });
  }
  return CUDA_SUCCESS;
}

CORRECT(default_streams, SUCCESS) {
  must(cuStreamSynchronize(nullptr));
  must(cuStreamSynchronize(CU_STREAM_LEGACY));
  return cuStreamSynchronize(CU_STREAM_PER_THREAD);
}

MISTAKE(stream_never_issued, "handle-invalid", ERROR_INVALID_HANDLE, "never issued") {
  return cuStreamSynchronize(reinterpret_cast<CUstream>(on_host(kPage)));
}

MISTAKE(event_for_stream, "handle-invalid", ERROR_INVALID_HANDLE, "an event in place of a stream") {
  return cuStreamQuery(reinterpret_cast<CUstream>(new_event()));
}

MISTAKE(module_that_is_junk, "handle-invalid", ERROR_INVALID_HANDLE, "no readable memory") {
  return cuModuleUnload(reinterpret_cast<CUmodule>(0x1234));
}

MISTAKE(event_destroyed, "event-destroyed", ERROR_INVALID_HANDLE, "in new_event") {
  CUevent event = new_event();
  must(cuEventDestroy(event));
  return cuStreamWaitEvent(nullptr, event, 0);
}

MISTAKE(event_of_destroyed_context, "event-destroyed", ERROR_CONTEXT_IS_DESTROYED, "with its owner") {
  return cuEventDestroy(made_in_destroyed_context(new_event));
}

MISTAKE(module_unloaded_twice, "module-unloaded", ERROR_INVALID_HANDLE, "by cuModuleUnload") {
  CUmodule module = load();
  must(cuModuleUnload(module));
  return cuModuleUnload(module);
}

MISTAKE(module_of_destroyed_context, "module-unloaded", ERROR_INVALID_HANDLE, "by cuCtxDestroy") {
  return cuModuleUnload(made_in_destroyed_context([] { return load(); }));
}

MISTAKE(function_of_unloaded_module, "function-unloaded", ERROR_INVALID_HANDLE, "by cuModuleUnload") {
  CUmodule module = load();
  CUfunction kernel = function("store", module);
  const CUdeviceptr out = on_device(4);
  must(launch_store(kernel, out));
  must(cuModuleUnload(module));
  return launch_store(kernel, out);
}

MISTAKE(kernel_of_unloaded_library, "function-unloaded", ERROR_INVALID_HANDLE, "by cuLibraryUnload") {
  CUlibrary library = load_library();
  CUkernel kernel = nullptr;
  must(cuLibraryGetKernel(&kernel, library, "store"));
  const CUdeviceptr out = on_device(4);
  must(cuLibraryUnload(library));
  return launch_store(reinterpret_cast<CUfunction>(kernel), out);
}

// A question that has been answered before takes a shorter way through the guard.
CUresult ask_again(CUfunction kernel, int* answer) {
  for (int round = 0, earlier = 0; round < 3; ++round)
    must(cuFuncGetAttribute(&earlier, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel));
  return cuFuncGetAttribute(answer, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel);
}

MISTAKE(warm_question_after_unload, "function-unloaded", ERROR_INVALID_HANDLE, "by cuModuleUnload") {
  CUmodule module = load();
  CUfunction kernel = function("store", module);
  int threads = 0;
  must(ask_again(kernel, &threads));
  expect(threads == 1024);
  must(cuModuleUnload(module));
  return cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel);
}

MISTAKE(warm_question_with_no_room_for_answer, "host-range-invalid", ERROR_INVALID_VALUE, "cannot write") {
  return ask_again(function(), reinterpret_cast<int*>(on_host(kPage, PROT_READ)));
}

MISTAKE(warm_function_of_kernel_after_two_resets, "function-unloaded", ERROR_INVALID_HANDLE,
        "by cuDevicePrimaryCtxReset") {
  CUkernel kernel = nullptr;
  CUfunction instance = nullptr;
  int threads = 0;
  must(cuLibraryGetKernel(&kernel, load_library(), "store"));
  for (int context = 0; context < 2; ++context) {
    for (int round = 0; round < 3; ++round) must(cuKernelGetFunction(&instance, kernel));
    must(ask_again(instance, &threads));
    reset_device();
  }
  return cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_NUM_REGS, instance);
}

MISTAKE(function_of_kernel_after_reset, "function-unloaded", ERROR_INVALID_HANDLE,
        "by cuDevicePrimaryCtxReset") {
  CUkernel kernel = nullptr;
  CUfunction instance = nullptr;
  must(cuLibraryGetKernel(&kernel, load_library(), "store"));
  must(cuKernelGetFunction(&instance, kernel));
  reset_device();
  int registers = 0;
  return cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, instance);
}

GPU_MISTAKE(graph_node_with_unloaded_function, "function-unloaded", ERROR_INVALID_HANDLE,
            "cuGraphAddKernelNode") {
  CUmodule module = load();
  void* arguments[] = {&module};
  const CUDA_KERNEL_NODE_PARAMS node{function("ignore", module), 1, 1, 1, 1, 1, 1, 0, arguments};
  CUgraph graph = nullptr;
  CUgraphNode added = nullptr;
  must(cuGraphCreate(&graph, 0));
  must(cuGraphAddKernelNode(&added, graph, nullptr, 0, &node));
  must(cuModuleUnload(module));
  return cuGraphAddKernelNode(&added, graph, nullptr, 0, &node);
}

CORRECT(libraries_graphs_and_pooled_memory_outlive_contexts, SUCCESS) {
  CUcontext context = new_context();
  CUkernel kernel = nullptr;
  CUdeviceptr out = 0;
  must(cuLibraryGetKernel(&kernel, load_library(), "store"));
  CUgraphExec executable = new_executable();
  must(cuMemAllocAsync(&out, 4, nullptr));
  must(cuCtxSynchronize());
  must(cuCtxDestroy(context));
  must(launch_store(reinterpret_cast<CUfunction>(kernel), out));
  must(cuCtxSynchronize());
  return cuGraphExecDestroy(executable);
}

CORRECT(modules_loaded_again, SUCCESS) {
  const CUdeviceptr out = on_device(4);
  for (int round = 0; round < 6; ++round) {
    CUmodule module = load();
    must(launch_store(function(round % 2 ? "store" : "ignore", module), out));
    must(cuCtxSynchronize());
    must(cuModuleUnload(module));
  }
  return CUDA_SUCCESS;
}

MISTAKE(graph_destroyed, "graph-destroyed", ERROR_INVALID_VALUE, "an executable graph") {
  CUgraphExec executable = new_executable();
  must(cuGraphLaunch(executable, nullptr));
  must(cuGraphExecDestroy(executable));
  return cuGraphLaunch(executable, nullptr);
}

MISTAKE(link_destroyed, "link-destroyed", ERROR_INVALID_HANDLE, "by cuLinkDestroy") {
  CUlinkState link = nullptr;
  must(cuLinkCreate(0, nullptr, nullptr, &link));
  must(cuLinkDestroy(link));
  return cuLinkDestroy(link);
}

MISTAKE(pool_destroyed, "pool-destroyed", ERROR_INVALID_VALUE, "by cuMemPoolDestroy") {
  CUmemoryPool pool = new_pool();
  must(cuMemPoolDestroy(pool));
  CUdeviceptr block = 0;
  return cuMemAllocFromPoolAsync(&block, 4, pool, nullptr);
}

CORRECT(block_outlives_its_pool, SUCCESS) {
  CUmemoryPool pool = new_pool();
  CUdeviceptr block = 0;
  must(cuMemAllocFromPoolAsync(&block, 4, pool, nullptr));
  must(cuMemPoolDestroy(pool));
  must(launch_store(function(), block));
  return cuMemFreeAsync(block, nullptr);
}

MISTAKE(destroyed_context_made_current, "context-destroyed", ERROR_CONTEXT_IS_DESTROYED, "in new_context") {
  CUcontext context = new_context();
  must(cuCtxDestroy(context));
  return unless_refused(cuCtxPushCurrent(context), [] { return cuCtxSynchronize() != CUDA_SUCCESS; });
}

MISTAKE(context_destroyed_twice, "context-destroyed", ERROR_CONTEXT_IS_DESTROYED, "not sent to the driver") {
  CUcontext context = new_context();
  must(cuCtxDestroy(context));
  return cuCtxDestroy(context);
}

MISTAKE(reset_context_is_still_current, "context-destroyed", ERROR_CONTEXT_IS_DESTROYED,
        "the driver returned") {
  must(cuDevicePrimaryCtxReset(0));
  return allocate();
}

CORRECT(primary_context_made_current_before_it_is_retained_again, SUCCESS) {
  CUcontext context = nullptr;
  must(cuCtxGetCurrent(&context));
  must(cuDevicePrimaryCtxReset(0));
  must(cuCtxSetCurrent(context));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  return allocate();
}

CORRECT(probe_of_destroyed_context, ERROR_CONTEXT_IS_DESTROYED) {
  CUcontext context = new_context();
  must(cuCtxDestroy(context));
  unsigned long long id = 0;
  return cuCtxGetId(context, &id);
}

MISTAKE(context_was_popped, "no-context", ERROR_INVALID_CONTEXT, "given up by cuCtxPopCurrent") {
  must(cuCtxPopCurrent(nullptr));
  return allocate();
}

MISTAKE(thread_without_context, "no-context", ERROR_INVALID_CONTEXT, "never had one") {
  CUresult result = CUDA_SUCCESS;
  std::thread([&] { result = allocate(); }).join();
  return result;
}

CORRECT(probe_for_a_context, ERROR_INVALID_CONTEXT) {
  must(cuCtxSetCurrent(nullptr));
  CUdevice device = 0;
  return cuCtxGetDevice(&device);
}

CORRECT(probes_that_fail, ERROR_NOT_READY) {
  int value = 0;
  CUfunction missing = nullptr;
  CUdeviceptr block = 0;
  expect(cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(255), 0) == CUDA_ERROR_INVALID_VALUE);
  expect(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, freed_on_device()) ==
         CUDA_ERROR_INVALID_VALUE);
  expect(cuModuleGetFunction(&missing, load(), "missing") == CUDA_ERROR_NOT_FOUND);
  expect(cuMemAlloc(&block, size_t{1} << 42) == CUDA_ERROR_OUT_OF_MEMORY);
  spin(0.5);
  return cuStreamQuery(nullptr);
}

SCENARIO(failure_with_no_known_cause, "call-failed", CUDA_ERROR_INVALID_VALUE, "cuMemAlloc failed", kStrict) {
  CUdeviceptr block = 0;
  return cuMemAlloc(&block, 0);
}

MISTAKE(function_of_other_context, "wrong-context", ERROR_INVALID_HANDLE, "loaded in") {
  CUfunction kernel = function();
  new_context();
  return launch_store(kernel, on_device(4));
}

MISTAKE(allocation_after_fork, "use-after-fork", ERROR_NOT_INITIALIZED, "first use  cuInit in process") {
  become_child();
  return allocate();
}

MISTAKE(stream_destroyed_after_fork, "use-after-fork", ERROR_NOT_INITIALIZED, "in main") {
  CUstream stream = new_stream();
  become_child();
  return cuStreamDestroy(stream);
}

CORRECT(child_only_releases, ERROR_NOT_INITIALIZED) {
  become_child();
  return cuDevicePrimaryCtxRelease(0);
}

CUresult upload_on(CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  CUDA_GRAPH_INSTANTIATE_PARAMS options{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD, stream};
  must(cuGraphCreate(&graph, 0));
  return cuGraphInstantiateWithParams(&executable, graph, &options);
}

MISTAKE(upload_stream_destroyed, "stream-destroyed", ERROR_INVALID_HANDLE, "cuGraphInstantiateWithParams") {
  CUstream stream = new_stream();
  must(cuStreamDestroy(stream));
  return upload_on(stream);
}

CORRECT(upload_stream_alive, SUCCESS) {
  return upload_on(new_stream());
}

CUresult add_set_node(CUcontext context) {
  CUgraph graph = nullptr;
  CUgraphNode added = nullptr;
  CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_MEMSET};
  node.memset = {.dst = on_device(4), .elementSize = 4, .width = 1, .height = 1, .ctx = context};
  must(cuGraphCreate(&graph, 0));
  return cuGraphAddNode(&added, graph, nullptr, nullptr, 0, &node);
}

MISTAKE(node_context_destroyed, "context-destroyed", ERROR_CONTEXT_IS_DESTROYED, "cuGraphAddNode") {
  CUcontext context = new_context();
  must(cuCtxDestroy(context));
  return add_set_node(context);
}

CORRECT(node_context_alive, SUCCESS) {
  return add_set_node(new_context());
}

CORRECT(parent_goes_on_after_fork, SUCCESS) {
  CUstream stream = new_stream();
  if (fork() == 0) _exit(0);
  wait(nullptr);
  return cuStreamQuery(stream);
}

}  // namespace
}  // namespace scenarios
