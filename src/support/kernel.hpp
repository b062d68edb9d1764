#pragma once

#include <sys/syscall.h>
#include <unistd.h>

// What Linux offers that glibc 2.28, the oldest that Rollcage is built for, has no name for.
namespace rollcage::support {

// MADV_POPULATE_READ and MADV_POPULATE_WRITE, of Linux 5.14.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

inline pid_t thread_id() {
  return static_cast<pid_t>(syscall(SYS_gettid));
}

// A descriptor for the process, or -1, as before Linux 5.3.
inline int open_pidfd(pid_t process) {
  constexpr long kPidfdOpen = 434;
  return static_cast<int>(syscall(kPidfdOpen, process, 0));
}

}  // namespace rollcage::support
