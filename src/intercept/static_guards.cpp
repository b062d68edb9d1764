// The C++ runtime's locks for the first use of a local static, in a form that survives fork(). With its own,
// a child forked while another thread was making one of ours would wait for that thread for ever. Here the
// child makes the static again. The guard exports nothing, so the program keeps its own runtime's.

#include <unistd.h>

#include <cstdint>

namespace {

// The compiler's own code tests the lowest byte. Above it stands the process that is making the static.
constexpr int64_t kMade = 1;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, google-runtime-int)
extern "C" int __cxa_guard_acquire(long long* state) {
  const long long ours = static_cast<long long>(getpid()) << 8;
  for (;; usleep(50)) {
    long long seen = __atomic_load_n(state, __ATOMIC_ACQUIRE);
    if (seen == kMade) return 0;
    if (seen != ours &&
        __atomic_compare_exchange_n(state, &seen, ours, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
      return 1;
  }
}

extern "C" void __cxa_guard_release(long long* state) noexcept {
  __atomic_store_n(state, kMade, __ATOMIC_RELEASE);
}

extern "C" void __cxa_guard_abort(long long* state) noexcept {
  __atomic_store_n(state, 0, __ATOMIC_RELEASE);
}
// NOLINTEND(bugprone-reserved-identifier, google-runtime-int)
