#include "intercept/driver/contexts.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "clients/pytorch.hpp"
#include "intercept/driver/guarded_calls.hpp"
#include "intercept/failures/culprit.hpp"
#include "intercept/failures/faults.hpp"
#include "intercept/failures/hidden_faults.hpp"
#include "recorder/store.hpp"

namespace rollcage::intercept::driver {
namespace {

std::atomic<uint64_t>* primary_of(CUdevice device) {
  auto& contexts = ProcessState::get().tracker.primary_contexts;
  return static_cast<size_t>(device) < contexts.size() ? &contexts[device] : nullptr;
}

void end_context(Call& call, uint64_t context) {
  const int device = call.thread().device_of(Kind::context, context);
  call.tracker().end(Kind::context, context, call.moment(), call.serial_at_start());
  StreamOrders::forget(context, call.serial_at_start());
  if (ProcessState::get().faults_can_hide) failures::settle_dump_of_ended_context(device, call.tracker());
  failures::forget_evidence();
  end_guarded_context(call, context);
}

void end_primary(Call& call, CUdevice device) {
  if (const auto* primary = primary_of(device)) end_context(call, *primary);
}

// The driver is asked, since references can be taken unseen.
void end_primary_if_inactive(Call& call, CUdevice device) {
  unsigned flags = 0;
  int active = 1;
  if (ask(real.cuDevicePrimaryCtxGetState, device, &flags, &active) == CUDA_SUCCESS && !active)
    end_primary(call, device);
}

void begin_context(Call& call, Kind kind, uint64_t handle, int device, uint64_t primary = 0,
                   uint64_t parent = 0) {
  tracker::Object context{call.new_life(), kind, handle, 0, parent};
  context.device = device;
  context.primary = primary;
  call.tracker().objects.add(std::move(context));
  failures::forget_fault(handle);
  if (call.guarded() && device != tracker::kNoDevice) call.guarded()->fence().add_device(device);
  if (ProcessState::get().faults_can_hide && primary == 0) failures::prepare_fence(handle, device);
}

}  // namespace

void Initialize::update(Call& call) {
  // Each copy of the CUDA runtime calls this before its first allocation.
  if (call.guarded()) clients::guard_pytorch(*call.guarded());
  tracker::Tracker& process = call.tracker();
  int nobody = 0;
  if (!process.initialized_by.compare_exchange_strong(nobody, getpid())) return;
  process.first_use = call.moment();
  const int version = Query::version();
  recorder::note_fact("CUDA driver", fmt::format("{}.{}", version / 1000, version % 1000 / 10));
}

void CreateContext::update(Call& call) {
  begin_context(call, Kind::context, word(*context_), device_);
  call.record().context = word(*context_);
  char name[256] = {};
  ask(real.cuDeviceGetName, name, static_cast<int>(sizeof name) - 1, device_);
  recorder::note_fact(fmt::format("GPU {}", device_),
                      fmt::format("{}, sm_{}", name, Query::architecture(device_)));
}

void RetainPrimary::update(Call& call) {
  if (auto* primary = primary_of(device_)) *primary = word(*context_);
  if (call.guarded() && primary_of(device_) && has(call.entry().traits, recorder::Trait::gets_context))
    call.guarded()->count_primary(device_, 1);
  // The runtime gets hold of the handle, and makes it current, before it retains it.
  const auto known = call.tracker().objects.find(word(*context_));
  if (!known || known->ended || !known->created.call) CreateContext::update(call);
}

void CreateGreenContext::update(Call& call) {
  // It has just taken a reference to the primary context, so ours changes nothing.
  CUcontext primary = nullptr;
  if (ask(real.cuDevicePrimaryCtxRetain, &primary, device_) == CUDA_SUCCESS) {
    RetainPrimary(&primary, device_).update(call);
    ask(real.cuDevicePrimaryCtxRelease_v2, device_);
  }
  begin_context(call, Kind::green_context, word(*context_), device_, word(primary));
}

void ConvertGreenContext::update(Call& call) {
  if (call.thread().find_live(Kind::context, word(*context_))) return;
  const tracker::Object green = call.tracker().objects.find(green_).value_or(tracker::Object());
  begin_context(call, Kind::green_context, word(*context_), green.device, green.primary, green_);
}

void ReleasePrimary::update(Call& call) {
  end_primary_if_inactive(call, device_);
}

void ResetPrimary::update(Call& call) {
  end_primary(call, device_);
}

void DestroyContext::update(Call& call) {
  call.thread().context_released = call.moment();
  end_context(call, context_);
}

void DetachContext::update(Call& call) {
  // It had to be current, and is popped when it is destroyed. If it was pushed twice, it is still current
  // then.
  unsigned long long id = 0;
  if (Query::current_context() != context_ ||
      ask(real.cuCtxGetId, reinterpret_cast<CUcontext>(context_), &id) == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
    DestroyContext::update(call);
  }
}

void DestroyGreenContext::update(Call& call) {
  call.tracker().end(Kind::green_context, context_, call.moment(), call.serial_at_start());
  StreamOrders::forget(context_, call.serial_at_start());
  // It held a reference to a primary context.
  for (CUdevice device = 0; primary_of(device); ++device) {
    if (*primary_of(device) != 0) end_primary_if_inactive(call, device);
  }
}

}  // namespace rollcage::intercept::driver
