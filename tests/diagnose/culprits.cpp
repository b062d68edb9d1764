// Programs with one guilty launch among sound ones of the same kernel, for test_culprits.py.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

// After the fault, these may fail.
void sound(CUfunction store, CUdeviceptr out, CUstream stream, int count = 20) {
  while (count-- > 0) launch_store(store, out, stream);
}

CUresult among_sound_ones(CUdeviceptr target, CUstream stream, int after = 20) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  sound(store, out, stream);
  // Not spin(), whose kernel is that of the first context to call it.
  uint64_t nanoseconds = 200'000'000;
  void* arguments[] = {&nanoseconds};
  must(launch(function("spin"), arguments, stream));
  launch_store(store, target, stream);  // guilty in a stream
  sound(store, out, stream, after);
  return cuStreamSynchronize(stream);  // noticed
}

CORRECT(legacy_stream, SUCCESS) {
  return among_sound_ones(0, nullptr);
}

CORRECT(per_thread_stream, SUCCESS) {
  CUresult result = CUDA_SUCCESS;
  sound(function(), on_device(4), CU_STREAM_PER_THREAD);
  must(cuCtxSynchronize());
  std::thread([&, context = primary_context()] {
    must(cuCtxSetCurrent(context));
    result = among_sound_ones(0, CU_STREAM_PER_THREAD);
  }).join();
  return result;
}

CORRECT(deep_queue, SUCCESS) {
  return among_sound_ones(0, new_stream(), 1000);
}

CORRECT(second_context, SUCCESS) {
  sound(function(), on_device(4), nullptr);
  must(cuCtxSynchronize());
  must(cuCtxSetCurrent(new_context()));
  return among_sound_ones(0, nullptr);
}

CORRECT(green_context, SUCCESS) {
  must(cuCtxSetCurrent(new_green_context()));
  return among_sound_ones(0, new_stream());
}

CORRECT(after_a_reset, SUCCESS) {
  sound(function(), on_device(4), nullptr);
  reset_device();
  must(cuCtxSetCurrent(primary_context()));
  return among_sound_ones(0, nullptr);
}

CORRECT(after_many_streams, SUCCESS) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  for (int count = 0; count < 700; ++count) {
    CUstream stream = new_stream();
    sound(store, out, stream, 1 + count % 10);
    must(cuStreamSynchronize(stream));
    must(cuStreamDestroy(stream));
  }
  return among_sound_ones(0, new_stream());
}

// An empty graph has no word, and a wait for an event does not say which streams it has covered.
CORRECT(after_many_streams_of_unknown_end, SUCCESS) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  must(cuGraphCreate(&graph, 0));
  must(cuGraphInstantiate(&executable, graph, 0));
  CUevent event = new_event();
  for (int count = 0; count < 600; ++count) {
    CUstream stream = new_stream();
    must(cuGraphLaunch(executable, stream));
    must(cuEventRecord(event, stream));
    must(cuEventSynchronize(event));
    must(cuStreamDestroy(stream));
  }
  must(cuCtxSynchronize());
  return among_sound_ones(0, new_stream());
}

CORRECT(after_a_fault_that_no_call_met, SUCCESS) {
  must(launch_store(function(), 0));
  usleep(150'000);
  reset_device();
  must(cuCtxSetCurrent(primary_context()));
  return among_sound_ones(0, nullptr);
}

CORRECT(misaligned, SUCCESS) {
  return among_sound_ones(on_device(64) + 1, new_stream());
}

CORRECT(host_memory, SUCCESS) {
  return among_sound_ones(address_of(on_host(kPage)), new_stream());
}

CORRECT(freed_memory, SUCCESS) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  const CUdeviceptr gone = on_device(64 * kMiB);  // made
  sound(store, gone, nullptr);
  must(cuMemFree(gone));                 // freed
  launch_store(store, gone + 5 * kMiB);  // guilty of a freed block
  sound(store, out, nullptr);
  return cuCtxSynchronize();
}

// The launch has left its thread's record by the time that it is noticed.
CORRECT(while_another_stream_goes_on, SUCCESS) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  CUstream first = new_stream();
  CUstream second = new_stream();
  spin(0.3, first);
  launch_store(store, 0, first);  // guilty long ago
  sound(store, out, second, 5000);
  return cuCtxSynchronize();
}

CORRECT(on_a_destroyed_stream, SUCCESS) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  CUstream stream = new_stream();
  spin(0.1, stream);
  launch_store(store, 0, stream);  // guilty on a destroyed stream
  must(cuStreamDestroy(stream));
  sound(store, out, new_stream());
  return cuCtxSynchronize();
}

CORRECT(threads_share_a_stream, SUCCESS) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  CUstream stream = new_stream();
  spin(0.1, stream);
  std::thread other([&] { sound(store, out, stream, 400); });
  sound(store, out, stream, 200);
  launch_store(store, 0, stream);  // guilty among threads
  sound(store, out, stream, 200);
  other.join();
  return cuCtxSynchronize();
}

CUresult run_graph(bool both_are_null) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  CUstream stream = new_stream();
  sound(store, out, stream);
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  sound(store, out, stream);
  launch_store(store, 0, stream);                        // the first node
  launch_store(store, both_are_null ? 0 : out, stream);  // the second node
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  must(cuStreamEndCapture(stream, &graph));
  must(cuGraphInstantiate(&executable, graph, 0));
  spin(0.1, stream);
  must(cuGraphLaunch(executable, stream));  // the graph's launch
  must(cuGraphExecDestroy(executable));
  must(cuGraphDestroy(graph));
  return cuStreamSynchronize(stream);
}

CORRECT(node_of_a_destroyed_graph, SUCCESS) {
  return run_graph(false);
}

CORRECT(two_nodes_that_could_have, SUCCESS) {
  return run_graph(true);
}

// The warning about its node holds the launch up, and the other thread's wait begins and ends meanwhile.
CORRECT(graph_is_launched_while_another_thread_waits, SUCCESS) {
  CUfunction store = function();
  const CUdeviceptr out = on_device(4);
  const CUdeviceptr freed = on_device(64 * kMiB);
  CUstream stream = new_stream();
  CUgraphExec executable = instantiated(captured([&](CUstream into) {
    launch_store(store, freed + kMiB, into);  // the node that is warned of
  }));
  must(cuMemFree(freed));
  std::atomic<bool> launched = false;
  const std::jthread other([&] {
    must(cuCtxSetCurrent(primary_context()));
    for (int round = 0; round < 10 && !launched; ++round) {
      launch_store(store, out, stream);
      cuStreamSynchronize(stream);
      usleep(1000);
    }
  });
  usleep(3000);
  cuGraphLaunch(executable, stream);
  launched = true;
  return cuStreamSynchronize(stream);
}

constexpr CUdeviceptr kSoundPointer = 1;

// Two nodes of a graph, whose kernels have both run soundly. The innocent one is given `idle` and leaves it
// alone. The guilty one stores to `target`, which it is given or finds in a table.
CUresult beside_an_idle_pointer(const char* guilty_kernel, CUdeviceptr target, CUdeviceptr idle,
                                CUdeviceptr to_free = 0) {
  CUmodule module = load(built(std::getenv("IMAGE")));
  CUfunction innocent = function("store_unless_zero", module);
  CUfunction guilty = function(guilty_kernel, module);
  CUstream stream = new_stream();
  CUdeviceptr out = on_device(4);
  const CUdeviceptr table = on_device(sizeof out);
  const bool by_table = guilty_kernel == std::string_view("store_through");
  must(cuMemcpyHtoD(table, &out, sizeof out));
  must(cuCtxSynchronize());
  must(launch_store(innocent, out, stream));
  must(launch_store(guilty, by_table ? table : out, stream));
  must(cuCtxSynchronize());
  must(cuMemcpyHtoD(table, &target, sizeof target));
  must(cuCtxSynchronize());

  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  unsigned zero = 0;
  void* arguments[] = {idle == kSoundPointer ? &out : &idle, &zero};
  launch(innocent, arguments, stream);                      // the innocent node
  launch_store(guilty, by_table ? table : target, stream);  // the guilty node
  CUgraph graph = nullptr;
  must(cuStreamEndCapture(stream, &graph));
  CUgraphExec executable = instantiated(graph);
  if (to_free) must(cuMemFree(to_free));
  must(cuGraphLaunch(executable, stream));
  return cuStreamSynchronize(stream);
}

CORRECT(null_beside_a_sound_pointer, SUCCESS) {
  return beside_an_idle_pointer("store", 0, kSoundPointer);
}

CORRECT(freed_pointer_beside_a_sound_one, SUCCESS) {
  const CUdeviceptr gone = on_device(64 * kMiB);
  return beside_an_idle_pointer("store", gone + 5 * kMiB, kSoundPointer, gone);
}

CORRECT(loaded_null_beside_an_optional_one, SUCCESS) {
  return beside_an_idle_pointer("store_through", 0, 0);
}

CORRECT(loaded_freed_pointer_beside_an_unused_one, SUCCESS) {
  const CUdeviceptr gone = on_device(64 * kMiB);
  return beside_an_idle_pointer("store_through", gone + 5 * kMiB, gone, gone);
}

CORRECT(offset_from_null_beside_an_optional_null, SUCCESS) {
  return beside_an_idle_pointer("store", 256, 0);
}

// The second would have faulted too, had it begun.
CORRECT(before_another_bad_launch, SUCCESS) {
  CUfunction store = function();
  spin(0.1);
  launch_store(store, 0);  // guilty first
  launch_store(store, 0);
  return cuCtxSynchronize();
}

void spin_among_short_ones(CUstream stream) {
  spin(0.001, stream);
  spin(2.5, stream);  // spins
  spin(0.001, stream);
}

CORRECT(hang, SUCCESS) {
  spin_among_short_ones(nullptr);
  return cuCtxSynchronize();
}

CORRECT(hang_behind_an_event, SUCCESS) {
  CUstream stream = new_stream();
  CUevent event = new_event();
  spin_among_short_ones(stream);
  must(cuEventRecord(event, stream));
  return cuEventSynchronize(event);
}

CORRECT(long_queue_that_moves, SUCCESS) {
  for (int count = 0; count < 25; ++count) spin(0.1);
  return cuCtxSynchronize();
}

CORRECT(killed_in_a_hang, SUCCESS) {
  spin_among_short_ones(nullptr);
  std::thread([] {
    usleep(1'500'000);
    raise(SIGKILL);
  }).detach();
  return cuCtxSynchronize();
}

}  // namespace
}  // namespace scenarios
