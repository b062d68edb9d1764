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

// The first such question about a kernel may have the driver load or compile it, and so is always recorded.
class AskAboutKernel : public Handler {
 public:
  explicit AskAboutKernel(const void* kernel) : kernel_(word(kernel)) {}

  [[gnu::always_inline]] bool is_routine() const {
    const auto* live = find_plainly_live<Kind::function>(kernel_);
    return live && live->is_loaded;
  }
  static bool needs_update() { return false; }
  void update(Call& call) override {
    if (const auto* live = call.thread().find_live(Kind::function, kernel_)) live->is_loaded = true;
  }

 private:
  uint64_t kernel_;
};

}  // namespace rollcage::intercept::driver
