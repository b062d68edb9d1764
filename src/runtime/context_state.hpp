#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/driver.hpp"

namespace rollcage::runtime::detail {

// One device's primary context, and the releases that have to wait for work in it.
//
// Those are ordered on a private stream, the janitor, which is made to wait for whichever streams used the
// thing released. So no destructor waits for a stream, and no stream of the program's is held up by a
// release.
struct ContextState {
  explicit ContextState(int device_ordinal);
  ContextState(const ContextState&) = delete;
  ~ContextState();

  // False after a fork, once the driver has shut down, and once someone else has reset the context. Its
  // handles would then crash the driver.
  [[gnu::always_inline]] bool alive() const noexcept {
    unsigned long long now = 0;
    return !forked.load(std::memory_order_relaxed) && cuda::real.cuCtxGetId(handle, &now) == CUDA_SUCCESS &&
           now == id;
  }
  [[noreturn]] void fail_dead() const;

  // The context must be current for the rest.

  // Runs `release` after all that the janitor has been made to wait for: now, or in a later collect().
  void retire(std::function<void()> release);
  void collect();
  // Notes work that may never end. Unloading and unpinning wait for the whole device, so they are put off.
  void mark_overdue(std::shared_ptr<CUevent_st> event);
  // Whether such work is still running. For a caller that has the mutex, or the last reference.
  bool is_stuck();

  int ordinal;
  CUdevice device = 0;
  CUcontext handle = nullptr;
  unsigned long long id = 0;
  CUstream janitor = nullptr;

 private:
  struct Retired {
    CUevent after;
    std::function<void()> release;
  };

  void open();

  std::mutex mutex_;
  std::deque<Retired> retired_;
  std::deque<std::shared_ptr<CUevent_st>> overdue_;
};

// What a call needs of the thread. Launches, and stream-ordered allocations and frees, take their context
// from their stream, and making it current around them would be half of all that the library adds to them.
enum class Need { context, stream };

// Makes a context current, if need be, until the end of the scope.
class Current {
 public:
  [[gnu::always_inline]] Current(const ContextState& context, Need need, std::nothrow_t) noexcept {
    constexpr int kOldestSeenToUseTheStreams = 13000;
    if (!context.alive()) [[unlikely]]
      return;
    entered_ = need == Need::stream && driver.version >= kOldestSeenToUseTheStreams;
    if (!entered_) [[unlikely]]
      enter(context.handle);
  }
  [[gnu::always_inline]] explicit Current(const ContextState& context, Need need = Need::context)
      : Current(context, need, std::nothrow) {
    if (!entered_) context.fail_dead();
  }
  Current(const Current&) = delete;
  ~Current() {
    CUcontext popped = nullptr;
    if (pushed_) cuda::real.cuCtxPopCurrent_v2(&popped);
  }

  explicit operator bool() const { return entered_; }

 private:
  void enter(CUcontext context) noexcept;

  bool entered_ = false;
  bool pushed_ = false;
};

// The body of a destructor. Where the context is gone, so is what it held. Short of memory, it leaks.
template <class Release>
void release_in(const ContextState& context, Release release, Need need = Need::context) noexcept {
  try {
    if (const Current current{context, need, std::nothrow}) release();
  } catch (const std::exception&) {
    return;
  }
}

// Makes `later` wait for what is queued on `earlier`. Where it cannot, this thread waits instead.
void order_after(CUstream later, CUstream earlier) noexcept;

[[noreturn]] void fail_other_context(std::string_view what, const ContextState& its,
                                     const ContextState& streams);

inline void require_same_context(std::string_view what, const ContextState& its,
                                 const ContextState& streams) {
  if (&its != &streams) [[unlikely]]
    fail_other_context(what, its, streams);
}

}  // namespace rollcage::runtime::detail
