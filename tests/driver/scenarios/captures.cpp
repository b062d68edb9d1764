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

}  // namespace
}  // namespace scenarios
