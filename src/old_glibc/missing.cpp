// What glibc 2.28 lacks of the functions that we, or the static libraries of a newer system, refer to. It is
// linked only with ROLLCAGE_GLIBC_SYSROOT. The newer glibc's own function is preferred where it is better.

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "support/symbol.hpp"

// The system's headers declare these names for export, so each definition here gets its name from the
// assembler.
#define STANDS_FOR(symbol) asm(#symbol)

namespace rollcage::old_glibc {

template <class Function>
Function newer(const char* name) {
  Function function = nullptr;
  support::find_symbol(function, name, RTLD_NEXT);
  return function;
}

char single_threaded STANDS_FOR(__libc_single_threaded) = 0;

long thread_id() STANDS_FOR(gettid);
long thread_id() {
  return syscall(SYS_gettid);
}

// On x86-64 the kernel's struct stat is glibc's, with or without the 64.
long status_at(int folder, const char* path, void* status, int flags) STANDS_FOR(fstatat);
long status_at(int folder, const char* path, void* status, int flags) {
  return syscall(SYS_newfstatat, folder, path, status, flags);
}

// The compile worker has its own.
[[gnu::weak]] long status_of(const char* path, void* status) STANDS_FOR(stat);
long status_of(const char* path, void* status) {
  return status_at(AT_FDCWD, path, status, 0);
}

long link_status(const char* path, void* status) STANDS_FOR(lstat);
long link_status(const char* path, void* status) {
  return status_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

long open_status(int descriptor, void* status) STANDS_FOR(fstat);
long open_status(int descriptor, void* status) {
  return syscall(SYS_fstat, descriptor, status);
}
[[gnu::alias("fstat")]] long open_status_64(int descriptor, void* status) STANDS_FOR(fstat64);

const char* signal_abbreviation(int number) STANDS_FOR(sigabbrev_np);
const char* signal_abbreviation(int number) {
  static constexpr const char* kNames[] = {
      nullptr, "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
      "SEGV",  "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
      "TTOU",  "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return static_cast<size_t>(number) < std::size(kNames) ? kNames[number] : nullptr;
}

int close_from(posix_spawn_file_actions_t* actions, int first)
    STANDS_FOR(posix_spawn_file_actions_addclosefrom_np);
int close_from(posix_spawn_file_actions_t* actions, int first) {
  static const auto kNewer = newer<decltype(&close_from)>("posix_spawn_file_actions_addclosefrom_np");
  if (kNewer) return kNewer(actions, first);
  DIR* open = opendir("/proc/self/fd");
  if (!open) return errno;
  while (const dirent* entry = readdir(open)) {
    if (const int number = std::atoi(entry->d_name); number >= first)
      posix_spawn_file_actions_addclose(actions, number);
  }
  return closedir(open);
}

int wait_by_clock(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* end)
    STANDS_FOR(pthread_cond_clockwait);
int wait_by_clock(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* end) {
  static const auto kNewer = newer<decltype(&wait_by_clock)>("pthread_cond_clockwait");
  if (kNewer) return kNewer(condition, mutex, clock, end);
  constexpr long kSecond = 1'000'000'000;
  timespec now{};
  timespec wall{};
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const long fraction = wall.tv_nsec + end->tv_nsec - now.tv_nsec + kSecond;
  wall = {wall.tv_sec + end->tv_sec - now.tv_sec - 1 + fraction / kSecond, fraction % kSecond};
  return pthread_cond_timedwait(condition, mutex, &wall);
}

// The start of struct dl_find_object. The unwinder reads only the last of these.
struct FoundObject {
  uint64_t flags;
  void* start;
  void* end;
  void* map;
  uintptr_t unwind_table;
};

int find_object(uintptr_t address, FoundObject* found) STANDS_FOR(_dl_find_object);
int find_object(uintptr_t address, FoundObject* found) {
  static const auto kNewer = newer<decltype(&find_object)>("_dl_find_object");
  if (kNewer) return kNewer(address, found);
  *found = {.unwind_table = address};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* argument) {
    uintptr_t& answer = static_cast<FoundObject*>(argument)->unwind_table;
    uintptr_t table = 0;
    bool holds = false;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && answer - start < segment.p_memsz) holds = true;
      if (segment.p_type == PT_GNU_EH_FRAME) table = start;
    }
    if (holds) answer = table;
    return holds ? 1 : 0;
  };
  return dl_iterate_phdr(visit, found) != 0 ? 0 : -1;
}

}  // namespace rollcage::old_glibc
