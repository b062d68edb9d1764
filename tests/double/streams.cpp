// Streams, events and captures.

#include <csignal>
#include <utility>

#include "double/double.hpp"

namespace cuda_double {
namespace {

constexpr int kGreatestPriority = -5;

uint64_t captures_begun;
auto& ended_streams = *new std::vector<CUstream>;

bool is_detached(CUstream stream) {
  return stream > CU_STREAM_PER_THREAD && stream->green && !stream->green->alive;
}

CUresult outside_capture_of(CUstream stream) {
  if (stream <= CU_STREAM_PER_THREAD || !stream->in_capture()) return CUDA_SUCCESS;
  stream->origin()->broken = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

}  // namespace

void record_event(CUevent event, CUstream stream) {
  crash_unless_alive(event);
  crash_unless_alive(stream);
  const bool captured = stream > CU_STREAM_PER_THREAD && stream->in_capture();
  event->captured_on = !captured ? nullptr : stream->capturing ? stream : stream->joined;
  if (stream > CU_STREAM_PER_THREAD) event->late_until = stream->late_until;
  event->reached = std::max(std::chrono::steady_clock::now(), event->context->busy_until);
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER(usable());
  if (ended_streams.empty()) ended_streams.push_back(new CUstream_st);
  CUcontext context = context_stack.back();
  const bool outlives = context->primary && driver_version() >= 13010;
  Queue* const queue = reuse_queue(ended_streams.back()->queue, context);
  *(*stream = ended_streams.back()) = {outlives ? Owned() : Owned{context, context->generation}};
  (*stream)->green = outlives ? context : nullptr;
  (*stream)->queue = queue;
  (*stream)->flags = flags;
  ended_streams.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  ENTER(cuStreamCreate(stream, flags));
  (*stream)->urgent = priority < 0;
  (*stream)->priority = std::clamp(priority, kGreatestPriority, 0);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = kGreatestPriority;
  return usable();
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  crash_unless_alive(stream);
  *flags = stream > CU_STREAM_PER_THREAD ? stream->flags : 0;
  return initialized();
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  crash_unless_alive(stream);
  *priority = stream > CU_STREAM_PER_THREAD ? stream->priority : 0;
  return initialized();
}

CUresult cuStreamDestroy(CUstream stream) {
  if (initialized() != CUDA_SUCCESS) raise(SIGSEGV);
  ENTER(CUDA_SUCCESS);
  crash_unless_alive(stream);
  if (stream->capturing) {
    stream->broken = true;
    cuStreamEndCapture(stream, nullptr);
  }
  stream->destroyed = true;
  ended_streams.push_back(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  constexpr int kStreamDetached = 917;
  if (is_detached(stream)) return static_cast<CUresult>(kStreamDetached);
  const InContextOf its(stream);
  if (const CUresult result = outside_capture_of(stream)) return result;
  if (stream <= CU_STREAM_PER_THREAD || !stream->urgent) return poll_work();
  ENTER(usable());
  return awaits_dump(context_stack.back()->device) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const InContextOf its(stream);
  return wait_for_work();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER(usable());
  crash_unless_alive(event);
  crash_unless_alive(stream);
  if (flags == CU_EVENT_WAIT_EXTERNAL)
    capture(stream, {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .handle = event});
  if (event->captured_on && stream > CU_STREAM_PER_THREAD) stream->joined = event->captured_on;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  *device = 0;
  return outside_capture_of(stream);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* /*after*/,
                                     const CUgraphEdgeData* /*edges*/, size_t /*count*/,
                                     CUstreamCaptureMode /*mode*/) {
  ENTER(usable());
  crash_unless_alive(stream);
  stream->capturing = true;
  stream->graph = graph;
  stream->capture_id = ++captures_begun;
  capturing.push_back(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCaptureToGraph(stream, new CUgraph_st, nullptr, nullptr, 0, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER(initialized());
  if (!stream->capturing) {
    return outside_capture_of(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNMATCHED : CUDA_ERROR_ILLEGAL_STATE;
  }
  stream->capturing = false;
  std::erase(capturing, stream);
  crash_unless_alive(stream->graph);
  if (std::exchange(stream->broken, false)) {
    free_graph(stream->graph);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  }
  *graph = stream->graph;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  crash_unless_alive(stream);
  const bool captured = stream > CU_STREAM_PER_THREAD && stream->in_capture();
  *status = !captured                  ? CU_STREAM_CAPTURE_STATUS_NONE
            : stream->origin()->broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                       : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return initialized();
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** last, const CUgraphEdgeData** /*edges*/,
                                size_t* count) {
  ENTER(cuStreamIsCapturing(stream, status));
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  CUgraph captured = stream->origin()->graph;
  if (id) *id = stream->origin()->capture_id;
  if (graph) *graph = captured;
  if (last && (*count = !captured->nodes.empty())) *last = &captured->nodes.back();
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  ENTER(usable());
  *event = new CUevent_st{owned_by_current()};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER(initialized());
  crash_unless_alive(event);
  event->destroyed = true;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(usable());
  record_event(event, stream);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  const InContextOf its(event);
  const bool is_late = std::chrono::steady_clock::now() < event->late_until;
  const CUresult result = poll_work();
  return result == CUDA_SUCCESS && is_late ? CUDA_ERROR_NOT_READY : result;
}

CUresult cuEventSynchronize(CUevent event) {
  const InContextOf its(event);
  return wait_for_work();
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  ENTER(initialized());
  for (CUevent event : {start, end}) {
    crash_unless_alive(event);
    if (event->reached == decltype(event->reached)()) return CUDA_ERROR_INVALID_HANDLE;
    if (event->reached > std::chrono::steady_clock::now()) return CUDA_ERROR_NOT_READY;
  }
  *milliseconds = std::chrono::duration<float, std::milli>(end->reached - start->reached).count();
  return CUDA_SUCCESS;
}

// Two functions of a driver that is newer than any header, with names that do not say what they do.
extern "C" [[gnu::visibility("default")]] CUresult cuQueueOpen(CUstream* stream) {
  return cuStreamCreate(stream, 0);
}

extern "C" [[gnu::visibility("default")]] CUresult cuQueueRecord(CUstream stream) {
  return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}
