#pragma once

#include "intercept/driver/call.hpp"

// What the hook of a frequent query asks, to know that the call needs no record. If the query has a handler,
// that says too: is_routine() before the call, which vouches for the handles that it is given, and
// needs_update() after its success.
namespace rollcage::intercept::driver {

// A result nearly always goes to a frame close above the hook's. One that is a little past the stack is
// missed.
[[gnu::always_inline]] inline bool is_near(const void* result, const void* frame) {
  constexpr uint64_t kNear = 4096;
  return word(result) - word(frame) < kNear;
}

// These two catch our own failures, for want of a Call.
[[gnu::hot]] bool is_writable_elsewhere(const void* result) noexcept;
template <Kind Wanted>
[[gnu::hot, gnu::noinline]] const tracker::ThreadCache::LiveHandle* find_plainly_live(
    uint64_t handle) noexcept try {
  ThreadState& thread = ThreadState::get();
  if (thread.process.tracker.forked_after_use) [[unlikely]]
    return nullptr;
  return thread.find_live(Wanted, handle);
} catch (const std::exception&) {
  return nullptr;
}

[[gnu::always_inline]] inline bool is_plainly_writable(const void* result, const void* frame) {
  if (is_near(result, frame)) [[likely]]
    return true;
  return !result || is_writable_elsewhere(result);
}

template <Kind Wanted>
[[gnu::always_inline]] inline bool is_plainly_sound(uint64_t handle) {
  if (is_special(Wanted, handle)) [[likely]]
    return true;
  return find_plainly_live<Wanted>(handle) != nullptr;
}

// The first such question for a context or device may have the driver load the kernel there, which compiles
// and waits for the GPU. So that one is always recorded.
class AskAboutKernel : public Handler {
 public:
  // For the current context.
  explicit AskAboutKernel(const void* kernel) : kernel_(word(kernel)) {}
  AskAboutKernel(const void* kernel, CUdevice device) : kernel_(word(kernel)), device_(device) {}

  [[gnu::always_inline]] bool is_routine() const {
    const auto* live = find_plainly_live<Kind::function>(kernel_);
    if (!live) [[unlikely]]
      return false;
    if (device_) return (live->loaded_on_devices & device_bit()) != 0;
    return live->loaded_in_context != 0 && live->loaded_in_context == Query::current_context();
  }
  static bool needs_update() { return false; }
  void update(Call& call) override {
    const auto* live = call.thread().find_live(Kind::function, kernel_);
    if (live && device_) live->loaded_on_devices |= device_bit();
    if (live && !device_) live->loaded_in_context = Query::current_context();
  }

 private:
  uint32_t device_bit() const { return static_cast<uint32_t>(*device_) < 32 ? 1U << *device_ : 0; }

  uint64_t kernel_;
  std::optional<CUdevice> device_;
};

}  // namespace rollcage::intercept::driver
