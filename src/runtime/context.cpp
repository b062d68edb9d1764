#include "rollcage/context.hpp"

#include <fmt/core.h>

#include <map>

#include "findings/catalogue/handles.hpp"
#include "findings/catalogue/library.hpp"
#include "runtime/access.hpp"
#include "runtime/context_state.hpp"
#include "support/guest.hpp"

namespace rollcage::runtime {
namespace detail {
namespace {

// A device has one state at a time, and so one janitor.
class Contexts {
 public:
  static Contexts& get() { return support::forever<Contexts>(); }

  std::shared_ptr<ContextState> of(int ordinal) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<ContextState> context = by_device_[ordinal].lock();
    while (!context || !context->alive()) {
      const auto left = abandoned_.extract(ordinal);
      by_device_[ordinal] = context = {left ? left.mapped() : new ContextState(ordinal), drop};
      if (!left) break;
    }
    return context;
  }

 private:
  // A program that has given up on a kernel must be able to exit, or to go on with a new Context.
  static void drop(ContextState* state) {
    release_in(*state, [&] {
      if (!state->is_stuck()) return;
      const std::lock_guard lock(get().mutex_);
      get().abandoned_.emplace(state->ordinal, state);
      state = nullptr;
    });
    delete state;
  }

  std::recursive_mutex mutex_;
  std::map<int, std::weak_ptr<ContextState>> by_device_;
  std::multimap<int, ContextState*> abandoned_;
};

std::shared_ptr<ContextState> context_of(int ordinal) {
  start_driver();
  return Contexts::get().of(ordinal);
}

}  // namespace

ContextState::ContextState(int device_ordinal) : ordinal(device_ordinal) {
  if (const CUresult result = cuda::real.cuDeviceGet(&device, ordinal))
    fail({findings::kCudaUnavailable, fmt::format("there is no device {}", ordinal)}, result);
  check(cuda::real.cuDevicePrimaryCtxRetain(&handle, device), "cuDevicePrimaryCtxRetain");
  try {
    open();
  } catch (...) {
    cuda::real.cuDevicePrimaryCtxRelease_v2(device);
    throw;
  }
}

void ContextState::open() {
  check(cuda::real.cuCtxGetId(handle, &id), "cuCtxGetId");
  const Current current(*this);
  check(cuda::real.cuStreamCreate(&janitor, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
}

ContextState::~ContextState() {
  release_in(*this, [&] {
    cuda::real.cuStreamSynchronize(janitor);
    collect();
    cuda::real.cuStreamDestroy_v2(janitor);
  });
  overdue_.clear();
  // A reset leaves the references as they were.
  if (!forked) cuda::real.cuDevicePrimaryCtxRelease_v2(device);
}

void ContextState::fail_dead() const {
  if (forked) fail_after_fork();
  fail(findings::Finding(findings::kContextDestroyed,
                         fmt::format("the context of device {} has ended", ordinal))
           .add("cause", "other code reset it, as cudaDeviceReset does, or the process is exiting"));
}

bool ContextState::is_stuck() {
  while (!overdue_.empty() && cuda::real.cuEventQuery(overdue_.front().get()) != CUDA_ERROR_NOT_READY)
    overdue_.pop_front();
  return !overdue_.empty();
}

void ContextState::mark_overdue(std::shared_ptr<CUevent_st> event) {
  const std::lock_guard lock(mutex_);
  if (!is_stuck() || overdue_.back() != event) overdue_.push_back(std::move(event));
}

void ContextState::retire(std::function<void()> release) {
  CUevent after = nullptr;
  if (cuda::real.cuStreamQuery(janitor) == CUDA_ERROR_NOT_READY) {
    if (cuda::real.cuEventCreate(&after, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) after = nullptr;
    if (!after || cuda::real.cuEventRecord(after, janitor) != CUDA_SUCCESS)
      cuda::real.cuStreamSynchronize(janitor);
  }
  {
    const std::lock_guard lock(mutex_);
    retired_.push_back({after, std::move(release)});
  }
  collect();
}

void ContextState::collect() {
  std::unique_lock lock(mutex_);
  while (!is_stuck() && !retired_.empty()) {
    if (CUevent after = retired_.front().after) {
      if (cuda::real.cuEventQuery(after) == CUDA_ERROR_NOT_READY) return;
      cuda::real.cuEventDestroy_v2(after);
    }
    const std::function<void()> release = std::move(retired_.front().release);
    retired_.pop_front();
    lock.unlock();  // it may block, and a wait with a deadline needs the lock
    release();
    lock.lock();
  }
}

void Current::enter(CUcontext context) noexcept {
  CUcontext current = nullptr;
  if (cuda::real.cuCtxGetCurrent(&current) != CUDA_SUCCESS) return;
  pushed_ = current != context && cuda::real.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
  entered_ = pushed_ || current == context;
}

void order_after(CUstream later, CUstream earlier) noexcept {
  if (cuda::real.cuStreamQuery(earlier) != CUDA_ERROR_NOT_READY) return;
  CUevent event = nullptr;
  const bool made = cuda::real.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS;
  if (!made || cuda::real.cuEventRecord(event, earlier) != CUDA_SUCCESS ||
      cuda::real.cuStreamWaitEvent(later, event, 0) != CUDA_SUCCESS)
    cuda::real.cuStreamSynchronize(earlier);
  if (made) cuda::real.cuEventDestroy_v2(event);
}

void fail_other_context(std::string_view what, const ContextState& its, const ContextState& streams) {
  if (!its.alive()) its.fail_dead();
  fail({findings::kWrongContext,
        fmt::format("a stream of device {} was given {} of device {}", streams.ordinal, what, its.ordinal)});
}

}  // namespace detail

Context::Context(int device) : state_(detail::context_of(device)) {}

int Context::device() const {
  return state_->ordinal;
}

std::string Context::architecture() const {
  if (!state_->alive()) state_->fail_dead();
  return fmt::format("sm_{}", cuda::Query::architecture(state_->device));
}

CUctx_st* Context::native() const {
  return state_->handle;
}

}  // namespace rollcage::runtime
