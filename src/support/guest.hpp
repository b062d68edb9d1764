#pragma once

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <mutex>

// State for code that lives in someone else's process, which may fork at any time and may go on calling us
// from destructors and other threads while it exits.
namespace rollcage::support {

// The process's one T, which is never destroyed.
template <class T>
T& forever() {
  static T& instance = *new T;
  return instance;
}

// While it lasts, our own reads and writes do not act on a pthread_cancel, which would unwind through code
// that may not throw, from a call that is no cancellation point without us.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

// Runs `work` on a thread of its own, which takes none of the program's signals. False if none can be had.
bool start_thread(std::function<void()> work);

struct StackRange {
  uint64_t start = 0;
  uint64_t end = 0;
};

// Empty if it is not known. A coroutine is on another.
StackRange stack_of_this_thread();

// A mutex that fork() waits for, so that a child never inherits it locked. Take no other one while holding
// it.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();

  // Most holders keep it for nanoseconds, far less than it takes to sleep and be woken.
  void lock() {
    if (!try_lock()) lock_contended();
  }

 private:
  void lock_contended();
};

// Hold this around dl_iterate_phdr, and the unwinder, which may call it: glibc does not release that
// function's lock in the child of a fork.
struct LoaderMutex : ForkSafeMutex {};

// One T for each thread, made at its first use and destroyed after the thread's thread_local objects.
template <class T>
class PerThread {
 public:
  static T& get() {
    if (!instance_) [[unlikely]]
      return make();
    return *instance_;
  }

  // In the child of a fork: starts afresh without running the destructor.
  static void abandon() {
    pthread_setspecific(key(), nullptr);
    instance_ = nullptr;
  }

 private:
  static pthread_key_t key() {
    static const pthread_key_t kKey = [] {
      pthread_key_t created{};
      pthread_key_create(&created, [](void* instance) {
        instance_ = nullptr;
        delete static_cast<T*>(instance);
      });
      return created;
    }();
    return kKey;
  }

  [[gnu::noinline]] static T& make() {
    const Uncancellable uncancellable;
    instance_ = new T;
    pthread_setspecific(key(), instance_);
    return *instance_;
  }

  // The room for this comes out of what glibc reserves for the auditor.
  [[gnu::tls_model("initial-exec")]] static inline thread_local T* instance_ = nullptr;
};

}  // namespace rollcage::support
