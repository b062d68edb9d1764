#include <thread>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

template <class Meanwhile>
CUresult capture_while(Meanwhile meanwhile, CUstream stream = new_stream()) {
  CUfunction kernel = function();
  const CUdeviceptr out = on_device(4);
  CUcontext context = nullptr;
  CUgraph graph = nullptr;
  must(cuCtxGetCurrent(&context));
  must(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  must(launch_store(kernel, out, stream));
  std::thread([&] {
    must(cuCtxSetCurrent(context));
    meanwhile();
  }).join();
  return cuStreamEndCapture(stream, &graph);
}

CUresult broken_capture(CUstream stream = new_stream()) {
  return capture_while([block = on_device(4)] { cuMemFree(block); }, stream);
}

MISTAKE(capture_broken_by_a_finalizer, "capture-invalidated", ERROR_STREAM_CAPTURE_INVALIDATED,
        "broken by  cuMemFree on") {
  return broken_capture();
}

MISTAKE(capture_broken_by_a_query, "capture-invalidated", ERROR_STREAM_CAPTURE_INVALIDATED,
        "broken by cuStreamGetDevice") {
  CUstream stream = new_stream();
  CUdevice device = 0;
  return capture_while([&] { cuStreamGetDevice(stream, &device); }, stream);
}

MISTAKE(capture_broken_by_ending_it_on_a_joined_stream, "capture-invalidated",
        ERROR_STREAM_CAPTURE_INVALIDATED, "broken by cuStreamEndCapture") {
  CUstream origin = new_stream();
  return capture_while(
      [origin, joined = new_stream(), event = new_event()] {
        CUgraph graph = nullptr;
        must(cuEventRecord(event, origin));
        must(cuStreamWaitEvent(joined, event, 0));
        expect(cuStreamEndCapture(joined, &graph) == CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
      },
      origin);
}

CORRECT(capture_beside_a_harmless_release, SUCCESS) {
  return capture_while([event = new_event()] { must(cuEventDestroy(event)); });
}

// As CUDA.jl's @captured does.
CORRECT(first_capture_fails_and_is_tried_again, SUCCESS) {
  CUstream stream = new_stream();
  expect(broken_capture(stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return capture_while([] {}, stream);
}

MISTAKE(second_try_at_a_capture_fails_too, "capture-invalidated", ERROR_STREAM_CAPTURE_INVALIDATED,
        "broken by  cuMemFree on") {
  CUstream stream = new_stream();
  expect(broken_capture(stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return broken_capture(stream);
}

MISTAKE(broken_capture_is_never_tried_again, "capture-invalidated", SUCCESS, "broken by  cuMemFree on") {
  expect(broken_capture() == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return capture_while([] {});
}

MISTAKE(broken_capture_whose_stream_ends, "capture-invalidated", SUCCESS, "broken by  cuMemFree on") {
  CUstream stream = new_stream();
  expect(broken_capture(stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  must(cuStreamDestroy(stream));
  return capture_while([] {});
}

CORRECT(stream_joins_a_capture_through_the_event_of_a_launch, SUCCESS) {
  CUfunction kernel = function();
  CUdeviceptr out = on_device(4);
  const CUdeviceptr not_yet_there = freed_on_device();
  CUstream origin = new_stream();
  CUstream joined = new_stream();
  CUlaunchAttribute option{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT};
  CUevent& event = option.value.programmaticEvent.event;
  must(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, origin, &option, 1};
  void* arguments[] = {&out, &out};
  must(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
  must(cuLaunchKernelEx(&config, kernel, arguments, nullptr));
  must(cuStreamWaitEvent(joined, event, 0));
  must(launch_store(kernel, not_yet_there, joined));
  must(cuEventRecord(event, joined));
  must(cuStreamWaitEvent(origin, event, 0));
  CUgraph graph = nullptr;
  return cuStreamEndCapture(origin, &graph);
}

CUgraph begin_capture(CUstream stream, CUgraph into = nullptr) {
  CUstreamCaptureStatus status{};
  must(into ? cuStreamBeginCaptureToGraph(stream, into, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED)
            : cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  must(cuStreamGetCaptureInfo(stream, &status, nullptr, &into, nullptr, nullptr, nullptr));
  return into;
}

CUresult end_capture(CUstream stream) {
  CUgraph graph = nullptr;
  return cuStreamEndCapture(stream, &graph);
}

// Ends a broken capture. One that later succeeds on its stream withdraws the finding about it, but must come
// last, since its graph may take the address of the freed one.
class BrokenCapture {
 public:
  explicit BrokenCapture(CUstream stream) : stream_(stream) {
    expect(end_capture(stream) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
  BrokenCapture(const BrokenCapture&) = delete;
  ~BrokenCapture() {
    begin_capture(stream_);
    must(end_capture(stream_));
  }

 private:
  CUstream stream_;
};

MISTAKE(graph_of_a_broken_capture_is_destroyed, "graph-destroyed", ERROR_INVALID_VALUE,
        "by cuStreamEndCapture") {
  CUstream stream = new_stream();
  CUgraph graph = begin_capture(stream);
  cuStreamQuery(stream);
  const BrokenCapture broken(stream);
  return cuGraphDestroy(graph);
}

MISTAKE(graph_whose_capturing_stream_ended_is_destroyed, "graph-destroyed", ERROR_INVALID_VALUE,
        "by cuStreamDestroy") {
  CUstream stream = new_stream();
  CUgraph graph = nullptr;
  must(cuGraphCreate(&graph, 0));
  begin_capture(stream, graph);
  must(cuStreamDestroy(stream));
  return cuGraphDestroy(graph);
}

struct NestedCaptures {
  NestedCaptures() { begin_capture(inner, add_conditional(graph, true)); }

  CUstream outer = new_stream();
  CUstream inner = new_stream();
  CUgraph graph = begin_capture(outer);
};

MISTAKE(capture_is_ended_after_its_broken_body, "driver-defect", ERROR_STREAM_CAPTURE_INVALIDATED,
        "broken by  cuCtxSynchronize") {
  const NestedCaptures captures;
  cuCtxSynchronize();
  const BrokenCapture broken(captures.inner);
  return end_capture(captures.outer);
}

MISTAKE(body_is_ended_after_its_broken_graph, "driver-defect", ERROR_STREAM_CAPTURE_INVALIDATED,
        "whose graph the driver has freed") {
  const NestedCaptures captures;
  cuStreamQuery(captures.outer);
  const BrokenCapture broken(captures.outer);
  return end_capture(captures.inner);
}

MISTAKE(graph_with_a_broken_body_is_destroyed, "driver-defect", ERROR_INVALID_VALUE,
        "whose body the driver has freed") {
  const NestedCaptures captures;
  cuStreamQuery(captures.inner);
  const BrokenCapture broken(captures.inner);
  must(end_capture(captures.outer));
  return cuGraphDestroy(captures.graph);
}

CORRECT(body_is_ended_before_its_broken_graph, SUCCESS) {
  const NestedCaptures captures;
  cuStreamQuery(captures.outer);
  must(end_capture(captures.inner));
  const BrokenCapture broken(captures.outer);
  return CUDA_SUCCESS;
}

}  // namespace
}  // namespace scenarios
