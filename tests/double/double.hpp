#pragma once

// A stand-in for libcuda, so that the tests can run with no GPU. It is never installed.
//
// It does what the real driver was seen to do, crashes included. The scenarios in tests/driver run on both,
// and expect the same of each. It runs no device code: it knows the kernels `store`, `spin`,
// `fail_assertion`, `lose_context`, `ncclDevKernel_Wait` and the guard's own by name. It has two devices. A
// graph runs its nodes in the order of their making.
//
// Unlike driver 580 after an illegal address, it works again once the lost contexts have ended.
// DOUBLE_DRIVER_VERSION=13010 gives what NVIDIA documents for that version, which was not seen.

#pragma GCC visibility push(default)
#include <cuda.h>
extern "C" CUresult cuMemcpyDtoHAsync_v2_ptsz(void* to, CUdeviceptr from, size_t size, CUstream stream);
#pragma GCC visibility pop

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "formats/ptx_pointers.hpp"

namespace cuda_double {
struct Queue;

// What the stand-in for NCCL has a kernel wait for: that each of these words, of the host's, is that high.
struct Gate {
  bool is_open() const {
    return std::ranges::all_of(words, [&](uint64_t word) { return word >= least; });
  }

  std::span<const volatile uint64_t> words;
  uint64_t least = 0;
};
}  // namespace cuda_double

// Objects are never freed, so that using an ended one crashes every time. A new stream takes an ended one's
// address, as it often does in the real driver.
struct CUctx_st {
  bool alive = true;
  int references = 1;
  int generation = 0;
  CUresult pending_fault = CUDA_SUCCESS;  // becomes `fault` at the next wait
  CUresult fault = CUDA_SUCCESS;
  std::chrono::steady_clock::time_point busy_until;
  std::vector<cuda_double::Gate> gates;
  CUdevice device = 0;
  CUcontext primary = nullptr;  // of a green context
  const void* decoy = nullptr;  // that has lists and names the context, but is no stream
  cuda_double::Queue* queues = nullptr;
  std::map<CUlimit, size_t> limits;  // that have been set

  // The one that owns all but its streams.
  CUcontext root() { return primary ? primary : this; }
};

namespace cuda_double {

struct Owned {
  CUcontext context = nullptr;
  int generation = 0;
  bool destroyed = false;

  bool alive() const {
    return !destroyed && (!context || (context->alive && context->generation == generation));
  }
};

struct Allocation : Owned {
  enum class Kind { device, pinned, registered, managed } kind;
  size_t size;
  char* bytes;
  bool is_mapped = false;
};

inline std::recursive_mutex mutex;
inline auto& allocations = *new std::map<uint64_t, Allocation>;
// Destructors call the driver after the thread's own objects have gone.
inline thread_local auto& context_stack = *new std::vector<CUcontext>;

inline auto& contexts = *new std::vector<CUcontext>;  // all that there ever were
inline auto& capturing = *new std::vector<CUstream>;  // those that began a capture
// For a call that is not allowed during a capture.
CUresult outside_capture();

CUresult initialized();
// Also that the thread has a live context which has not faulted.
CUresult usable();
Owned owned_by_current();
int driver_version();
void end_context(CUcontext context);
CUresult wait_for_work();
CUresult poll_work();

// What the multiprocessors have to show for a fault.
struct FaultState {
  uint64_t address = 0;
  bool by_kernel = true;
};

// What running a kernel comes to.
struct Work {
  std::chrono::nanoseconds lasts{0};
  CUresult fault = CUDA_SUCCESS;
  Gate gate;
};
// Gives it a slot, as described in src/cuda/stream_status.hpp. A graph brings its own, which may be null.
void enqueue(CUstream stream, const Work& work, void** graph_slot = nullptr);
// For the stream that takes an ended one's address. Null if the queue still has work.
Queue* reuse_queue(Queue* queue, CUcontext context);
// Writes the words of the launches that have begun or finished by now.
void advance_queues();
Work run(const CUfunc_st& function, const std::vector<uint64_t>& arguments);
// `stream` is no default one. The second makes those that are due, and says whether the context has no more.
void store_late(CUstream stream, const std::vector<uint64_t>& arguments);
bool run_late_stores();

// Has libcuda's conversation with the kernel driver about the device's fault, or prints its assertion.
void tell_of_fault(CUresult error);
inline FaultState fault_state;

// A fault loses every context of the device. With dumps armed, that comes only after the dump.
void fault(CUdevice device, CUresult error);
// No new kernel runs between a fault and the end of its dump.
bool awaits_dump(CUdevice device);
// Where the variables ask for it, and DOUBLE_DUMPS_ON_DEMAND is set.
void listen_for_dump_requests();

// A launch or a record of the event on that stream.
void record_event(CUevent event, CUstream stream);

// Has the driver's own thread call it. Every wait lasts until it has returned.
void queue_callback(std::function<void()> callback);
inline std::atomic<int> pending_callbacks;

// Whether the stream is being captured, and has taken the node.
bool capture(CUstream stream, const CUgraphNode_st& node);
CUgraphNode_st copy_node(uint64_t to, uint64_t from, size_t size);
// With every graph that its nodes hold.
void free_graph(CUgraph graph);

CUresult destroy(Owned* object);
void crash_unless_alive(const Owned* object);
void crash_unless_alive(CUstream stream);
// Of each device, whose allocations all count as the first's. DOUBLE_MEMORY_MIB sets it.
size_t capacity();
size_t free_memory();
inline size_t physical_bytes;  // that cuMemCreate has given out
// The kernel of src/fence/checker.cpp, whose arguments are laid out as it has them.
void run_sweep(const char* arguments);
// The live allocation that holds the address.
std::pair<const uint64_t, Allocation>* find_allocation(uint64_t address);

}  // namespace cuda_double

struct CUstream_st : cuda_double::Owned {
  bool capturing = false;
  bool broken = false;        // its capture
  bool urgent = false;        // it does not wait for a kernel that spins
  CUcontext green = nullptr;  // that it outlives
  CUstream joined = nullptr;  // the stream that began its capture
  cuda_double::Queue* queue = nullptr;
  CUgraph graph = nullptr;  // that it is being captured into
  uint64_t capture_id = 0;
  unsigned flags = 0;
  int priority = 0;
  std::chrono::steady_clock::time_point late_until;  // see late_stores.cpp

  bool in_capture() const { return capturing || (joined && joined->capturing); }
  CUstream origin() { return capturing ? this : joined; }
};
struct CUevent_st : cuda_double::Owned {
  CUstream captured_on = nullptr;
  std::chrono::steady_clock::time_point reached;     // zero until it is recorded
  std::chrono::steady_clock::time_point late_until;  // of its stream
};
struct CUarray_st : cuda_double::Owned {
  const CUmipmappedArray_st* whole = nullptr;
};
struct CUgraphNode_st : cuda_double::Owned {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUfunction kernel = nullptr;
  std::vector<uint64_t> arguments;  // a kernel's, or a copy's target, source and size
  std::vector<uint64_t> blocks;     // the allocations that a copy has looked up
  const cuda_double::Owned* handle = nullptr;
  CUDA_HOST_NODE_PARAMS host{};
  CUgraph inner = nullptr;
  CUgraph graph = nullptr;
  const CUgraphNode_st* original = nullptr;
  bool enabled = true;
  mutable std::vector<void*>
      shown;  // the addresses of its arguments, as cuGraphKernelNodeGetParams gave them
};
struct CUgraph_st : cuda_double::Owned {
  std::vector<CUgraphNode> nodes;
  std::vector<CUuserObject> objects;
};
struct CUgraphExec_st : cuda_double::Owned {
  CUgraph graph = nullptr;  // its own copy
  void* slot = nullptr;
};
struct CUmemPoolHandle_st : cuda_double::Owned {};
struct CUlinkState_st : cuda_double::Owned {
  std::string text;
};
struct CUfunc_st {
  CUmodule module;
  const char* symbol;  // within its module's cubin, if that has one
  std::string name;
  std::vector<std::pair<size_t, size_t>> parameters;  // offset and size
  uint64_t frame_bytes;
};
struct CUmod_st : cuda_double::Owned {
  std::map<std::string, CUfunc_st> functions;
  CUmodule instance = nullptr;  // of a library
  std::string cubin;
};

namespace cuda_double {

// A launch, a wait or a stream-ordered allocation runs in its stream's context, whatever the thread has
// current.
class InContextOf {
 public:
  explicit InContextOf(CUevent event) : pushed_(initialized() == CUDA_SUCCESS) {
    const std::lock_guard lock(mutex);
    crash_unless_alive(event);
    if (pushed_) context_stack.push_back(event->context);
  }
  explicit InContextOf(CUstream stream)
      : pushed_(stream > CU_STREAM_PER_THREAD && initialized() == CUDA_SUCCESS) {
    if (!pushed_) return;
    const std::lock_guard lock(mutex);
    crash_unless_alive(stream);
    context_stack.push_back(stream->green ? stream->green : stream->context);
  }
  ~InContextOf() {
    if (pushed_) context_stack.pop_back();
  }

 private:
  bool pushed_;
};

}  // namespace cuda_double

// Starts an entry point: takes the lock, and returns early with the result of `condition` if that is a
// failure.
#define ENTER(condition)                          \
  const std::lock_guard lock(cuda_double::mutex); \
  if (const CUresult entered = (condition)) return entered
