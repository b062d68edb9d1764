#include "intercept/failures/hidden_faults.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "cuda/codes.hpp"
#include "cuda/queries.hpp"
#include "intercept/failures/faults.hpp"
#include "intercept/failures/own_dump.hpp"
#include "support/file.hpp"

namespace rollcage::intercept::failures {
namespace {

using namespace std::chrono_literals;
using cuda::ask;
using cuda::InContext;
using cuda::real;

constexpr char kFencePtx[] = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry rollcage_fence() { membar.sys; ret; }
)";

struct Fence {
  CUfunction kernel = nullptr;
  CUstream stream = nullptr;
  // The last one never ran: a kernel that holds the whole GPU is waiting for the program, which must go on.
  std::shared_ptr<std::atomic<bool>> starved = std::make_shared<std::atomic<bool>>();
};

class Fences {
 public:
  static Fences& get() { return support::forever<Fences>(); }

  void add(uint64_t context, const Fence& fence) {
    const std::lock_guard lock(mutex_);
    fences_[context] = fence;
  }

  void remove(uint64_t context) {
    const std::lock_guard lock(mutex_);
    fences_.erase(context);
  }

  std::optional<Fence> find(uint64_t context) {
    const std::lock_guard lock(mutex_);
    const auto found = fences_.find(context);
    return found == fences_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  support::ForkSafeMutex mutex_;
  std::map<uint64_t, Fence> fences_;
};

// Lets this thread use a stream of ours while any capture is going on.
class RelaxedCapture {
 public:
  RelaxedCapture() { ask(real.cuThreadExchangeStreamCaptureMode, &mode_); }
  ~RelaxedCapture() { ask(real.cuThreadExchangeStreamCaptureMode, &mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

CUresult await_fence(CUstream stream) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const CUresult result = real.cuStreamQuery(stream);
    const auto waited = std::chrono::steady_clock::now() - start;
    if (result != CUDA_ERROR_NOT_READY || waited > 5s) return result;
    if (waited > 200us) std::this_thread::sleep_for(100us);
  }
}

CUresult run(const Fence& fence) {
  if (*fence.starved && real.cuStreamQuery(fence.stream) == CUDA_ERROR_NOT_READY) return CUDA_ERROR_NOT_READY;
  CUresult result = real.cuLaunchKernel(fence.kernel, 1, 1, 1, 1, 1, 1, 0, fence.stream, nullptr, nullptr);
  if (result == CUDA_SUCCESS) result = await_fence(fence.stream);
  *fence.starved = result == CUDA_ERROR_NOT_READY;
  return result;
}

CUresult query_fence(uint64_t context) {
  const auto fence = Fences::get().find(context);
  if (!fence) return state_of(context);
  const InContext current(context);
  return current ? real.cuStreamQuery(fence->stream) : CUDA_SUCCESS;
}

// A dump does not say whose it is. The driver does, with an error, soon after it has finished writing.
void await_owner_of_dump(const std::vector<tracker::Object>& contexts, std::chrono::seconds patience) {
  const auto start = std::chrono::steady_clock::now();
  for (bool patient = !contexts.empty(); patient && has_unclaimed_dump(); std::this_thread::sleep_for(1ms)) {
    bool writing = false;
    for (const tracker::Object& context : contexts) {
      const CUresult result = query_fence(context.handle);
      if (cuda::is_sticky(result)) return claim_dump(context.device);
      writing |= result == CUDA_ERROR_NOT_READY;
    }
    patient = std::chrono::steady_clock::now() - start < (writing ? 30s : patience);
  }
}

// For a dump that may be that of a context which is gone.
constexpr std::chrono::seconds kShortPatience = 3s;

CUresult examine_dump(uint64_t own_context, const tracker::Tracker& tracker) {
  const std::vector<tracker::Object> contexts = working_contexts(tracker);
  const bool may_be_old = take_overdue_dump();
  await_owner_of_dump(contexts, may_be_old ? kShortPatience : 10s);
  if (const CUresult result = query_fence(own_context); cuda::is_sticky(result)) return result;
  if (!has_unclaimed_dump()) return CUDA_SUCCESS;
  // The driver has stalled in its dump. With one context, there is no doubt whose kernel faulted.
  if (contexts.size() == 1 && !may_be_old) return CUDA_ERROR_LAUNCH_FAILED;
  discard_unclaimed_dump();
  return CUDA_SUCCESS;
}

}  // namespace

void prepare_fence(uint64_t context, CUdevice device) {
  renew_dump_number(device);
  Fences::get().remove(context);
  const InContext current(context);
  const RelaxedCapture relaxed;
  Fence fence;
  CUmodule module = nullptr;
  constexpr int kHighestPriority = -100;  // the driver clamps it
  if (current && ask(real.cuModuleLoadData, &module, kFencePtx) == CUDA_SUCCESS &&
      ask(real.cuModuleGetFunction, &fence.kernel, module, "rollcage_fence") == CUDA_SUCCESS &&
      ask(real.cuStreamCreateWithPriority, &fence.stream, CU_STREAM_NON_BLOCKING, kHighestPriority) ==
          CUDA_SUCCESS &&
      run(fence) == CUDA_SUCCESS) {
    Fences::get().add(context, fence);
  } else if (static std::atomic_flag said; !said.test_and_set()) {
    support::notice("our empty kernel cannot run, so a wait may succeed just after a fault");
  }
}

void settle_dump_of_ended_context(CUdevice device, const tracker::Tracker& tracker) {
  if (!has_unclaimed_dump()) return;
  const RelaxedCapture relaxed;
  await_owner_of_dump(working_contexts(tracker), kShortPatience);
  claim_dump(device);
}

CUresult hidden_fault(uint64_t awaited_context, const rules::World& world) {
  // A fault stops the whole device, so a green context is served by the fence of its primary one.
  const auto known = world.tracker.objects.find(awaited_context);
  const uint64_t context = known && known->primary ? known->primary : awaited_context;
  if (!world.thread.find_live(tracker::Kind::context, context)) return CUDA_SUCCESS;
  const auto fence = Fences::get().find(context);
  const InContext current(context);
  const RelaxedCapture relaxed;
  const CUresult result = fence && current ? run(*fence) : CUDA_SUCCESS;
  if (cuda::is_sticky(result)) return result;
  if (has_unclaimed_dump()) return examine_dump(context, world.tracker);
  // Another thread may have met the error, and claimed the dump, since the fence ran.
  const CUresult latest = query_fence(context);
  if (latest == CUDA_SUCCESS) note_working(context);
  return cuda::is_sticky(latest) ? latest : CUDA_SUCCESS;
}

}  // namespace rollcage::intercept::failures
