#include "intercept/driver/fence.hpp"

#include <unistd.h>

#include <chrono>
#include <map>
#include <thread>

#include "progress/dump_files.hpp"

namespace rollcage::intercept::driver {
namespace {

using namespace std::chrono_literals;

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

// Asks until the answer is another than `same`, or the time is up.
CUresult poll_while(CUresult same, CUstream stream, std::chrono::seconds patience) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const CUresult result = real.cuStreamQuery(stream);
    const auto waited = std::chrono::steady_clock::now() - start;
    if (result != same || waited > patience) return result;
    if (waited > 200us) std::this_thread::sleep_for(100us);
  }
}

CUresult run(const Fence& fence) {
  if (*fence.starved && real.cuStreamQuery(fence.stream) == CUDA_ERROR_NOT_READY) return CUDA_ERROR_NOT_READY;
  CUresult result = real.cuLaunchKernel(fence.kernel, 1, 1, 1, 1, 1, 1, 0, fence.stream, nullptr, nullptr);
  if (result == CUDA_SUCCESS) result = poll_while(CUDA_ERROR_NOT_READY, fence.stream, 5s);
  *fence.starved = result == CUDA_ERROR_NOT_READY;
  return result;
}

}  // namespace

std::string own_dump_path() {
  const char* folder = std::getenv(progress::kDumpFolderVariable);
  return folder ? progress::dump_path(folder, std::to_string(getpid())) : "";
}

void prepare_fence(uint64_t context) {
  if (real.cuCtxPushCurrent_v2(reinterpret_cast<CUcontext>(context)) != CUDA_SUCCESS) return;
  Fence fence;
  CUmodule module = nullptr;
  constexpr int kHighestPriority = -100;  // the driver clamps it
  if (ask(real.cuModuleLoadData, &module, kFencePtx) == CUDA_SUCCESS &&
      ask(real.cuModuleGetFunction, &fence.kernel, module, "rollcage_fence") == CUDA_SUCCESS &&
      ask(real.cuStreamCreateWithPriority, &fence.stream, CU_STREAM_NON_BLOCKING, kHighestPriority) ==
          CUDA_SUCCESS &&
      run(fence) == CUDA_SUCCESS) {
    Fences::get().add(context, fence);
  }
  CUcontext popped = nullptr;
  real.cuCtxPopCurrent_v2(&popped);
}

CUresult hidden_fault(Call& call) {
  const auto stream = call.tracker().objects.find(call.stream());
  const uint64_t context = stream && stream->context ? stream->context : call.record().context;
  const auto fence =
      call.thread().find_live(Kind::context, context) ? Fences::get().find(context) : std::nullopt;
  if (!fence || real.cuCtxPushCurrent_v2(reinterpret_cast<CUcontext>(context)) != CUDA_SUCCESS)
    return CUDA_SUCCESS;

  const RelaxedCapture relaxed;
  CUresult result = run(*fence);
  if (result == CUDA_ERROR_NOT_READY) result = CUDA_SUCCESS;
  if (result == CUDA_SUCCESS && access(own_dump_path().c_str(), F_OK) == 0) {
    // The driver knows which error this is, and will say when it has finished with the dump.
    result = poll_while(CUDA_ERROR_NOT_READY, fence->stream, 30s);
    if (result == CUDA_SUCCESS) result = poll_while(CUDA_SUCCESS, fence->stream, 10s);
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) result = CUDA_ERROR_LAUNCH_FAILED;
  }
  CUcontext popped = nullptr;
  real.cuCtxPopCurrent_v2(&popped);
  return result;
}

}  // namespace rollcage::intercept::driver
