#include "intercept/loader/waits.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "intercept/loader/environment.hpp"
#include "intercept/loader/freestanding.hpp"
#include "intercept/loader/loaded_object.hpp"
#include "intercept/loader/redirect.hpp"

namespace rollcage::intercept {
namespace {

enum ChildCall : uint8_t { kWaitpid, kSystem, kPclose, kVfork, kSpawn, kSpawnInPath, kCount };
constexpr const char* kChildCalls[] = {"waitpid", "system", "pclose", "vfork", "posix_spawn", "posix_spawnp"};

LoadedLibrary c_library;
bool is_python;

int after_wait(int result, const EndedChild& child) {
  if (result == -1 || !has_findings_waiting()) return result;
  Export ended{.name = kChildEnded, .library = &c_library};
  if (void* tell = rollcage_resolve(&ended)) reinterpret_cast<ChildEnded>(tell)(child);
  return result;
}

int waitpid_in_python(int wanted, int* status, int options) {
  const int child =
      reinterpret_cast<int (*)(int, int*, int)>(c_library.exports[kWaitpid].real)(wanted, status, options);
  return child > 0 ? after_wait(child, {child, status ? *status : 0}) : child;
}

int system_in_python(const char* command) {
  timespec start{};
  system_call(SYS_clock_gettime, CLOCK_BOOTTIME, &start);
  const int status = reinterpret_cast<int (*)(const char*)>(c_library.exports[kSystem].real)(command);
  return after_wait(status, {0, status, start});
}

void wrap_for_python(ChildCall call, void* wrapper) {
  Export& entry = c_library.exports[call];
  void* unbound = entry.real;
  if (unbound)
    __atomic_compare_exchange_n(&entry.target, &unbound, wrapper, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

// Before glibc 2.34 libpthread has some of these too, which do the same as libc's. Its `system` is in no
// default version, and is bound to all the same.
void redirect_child_calls(const link_map& map, const LoadedObject& object, bool is_libc) {
  if (!c_library.exports)
    c_library = {.kind = LibraryKind::libc, .exports = claim_exports(kCount), .export_count = kCount};
  Elf64_Sym* symbols[kCount];
  bool has_any = false;
  for (size_t call = 0; call < kCount; ++call)
    has_any |= (symbols[call] = object.find_symbol(kChildCalls[call], !is_libc)) != nullptr;
  if (!has_any || !c_library.exports) return;
  for (size_t call = 0; is_libc && call < kCount; ++call) {
    void* real = symbols[call] ? object.address(*symbols[call]) : nullptr;
    Export& entry = c_library.exports[call];
    entry = {real, real, stub_of(entry), kChildCalls[call], &c_library};
  }
  const WritableSymbols writable(object);
  for (size_t call = 0; writable && call < kCount; ++call) {
    if (symbols[call])
      symbols[call]->st_value = reinterpret_cast<Elf64_Addr>(stub_of(c_library.exports[call])) - map.l_addr;
  }
}

// False also where /dev/null takes no locks.
bool lacks_lock() {
  struct flock byte {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = system_call(SYS_getpid), .l_len = 1
  };
  const long file = system_call(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY | O_CLOEXEC);
  if (file < 0) return true;
  const long status = system_call(SYS_fcntl, file, F_OFD_GETLK, &byte);
  system_call(SYS_close, file);
  return status == 0 && byte.l_type == F_UNLCK;
}

}  // namespace

void watch_waits(const link_map& map) {
  if (!*first_supervisor()) return;
  const LoadedObject object(map);
  const bool is_libc = after(object.soname(), "libc.so.") != nullptr;
  if (is_libc || after(object.soname(), "libpthread.so.")) redirect_child_calls(map, object, is_libc);
  is_python = is_python || after(object.soname(), "libpython") ||
              (!map.l_prev && object.find_symbol("Py_IsInitialized"));
  if (!is_python || !c_library.exports) return;
  wrap_for_python(kWaitpid, reinterpret_cast<void*>(waitpid_in_python));
  wrap_for_python(kSystem, reinterpret_cast<void*>(system_in_python));
}

void bind_waits() {
  for (size_t call = 0; c_library.exports && call < kCount; ++call) {
    if (c_library.exports[call].real) rollcage_resolve(&c_library.exports[call]);
  }
}

// See support::Flag.
bool has_findings_waiting() {
  if (lacks_lock()) return false;
  sockaddr_un address;
  constexpr size_t kLongestPid = 12;
  if (length(first_supervisor()) + kLongestPid > sizeof address.sun_path - 2) return false;
  address.sun_family = AF_UNIX;
  address.sun_path[0] = 0;
  const char* end = append(append(append(address.sun_path + 1, first_supervisor()), "."),
                           static_cast<size_t>(system_call(SYS_getpid)));
  const long socket = system_call(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (socket < 0) return false;
  const long status = system_call(SYS_connect, socket, &address, end - reinterpret_cast<char*>(&address));
  system_call(SYS_close, socket);
  return status == 0;
}

}  // namespace rollcage::intercept
