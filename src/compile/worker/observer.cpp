#include "compile/worker/observer.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <set>

#include "compile/channel.hpp"
#include "compile/wire.hpp"
#include "support/file.hpp"
#include "support/path.hpp"

namespace rollcage::compile::worker {
namespace {

using Kind = Dependency::Kind;

struct Observations {
  Family family;
  int socket = -1;
  std::mutex mutex;
  std::set<std::pair<Kind, std::string>> noted;
  std::vector<Dependency> at_load;
};

Observations* observations;  // null in a worker of the driver, whose results are not cached
std::atomic<bool> compiler_running;
thread_local bool noting;

void record(Kind kind, const std::string& subject) {
  const std::lock_guard lock(observations->mutex);
  if (!observations->noted.emplace(kind, subject).second) return;
  Dependency dependency{kind, subject, observe(kind, subject)};
  if (observations->socket < 0) return observations->at_load.push_back(std::move(dependency));
  send_message(observations->socket, Topic::dependency, encode(dependency));
}

void record_path(Kind kind, const std::string& path) {
  const bool descriptor =
      path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/") || path == "/dev/stdin";
  if (descriptor && kind != Kind::status) return record(Kind::program, path);
  // The compilers look there for the number of processors and the like.
  if (path.starts_with("/proc/") || path.starts_with("/sys/") || path == "/dev/null") return;
  record(kind, path);
  struct stat status {};
  if (kind != Kind::contents || stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return;
  if (!S_ISREG(status.st_mode)) return record(Kind::side_effect, path);
  if (observations->family != Family::nvrtc) return;
  if (const auto text = support::read_file(path); text && mentions_time(*text))
    record(Kind::side_effect, path);
}

void note(Kind kind, const char* subject) {
  if (!observations || !compiler_running || noting || !subject) return;
  const int error = errno;
  noting = true;
  (kind == Kind::variable ? record : record_path)(kind, subject);
  noting = false;
  errno = error;
}

template <class Result, class... Arguments>
Result call_next(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

int noted_open(const char* path, int flags, int mode) {
  note((flags & O_ACCMODE) == O_RDONLY ? Kind::contents : Kind::side_effect, path);
  return openat(AT_FDCWD, path, flags, mode);
}

void* noted_fopen(const char* path, const char* mode) {
  note(*mode == 'r' && !std::strchr(mode, '+') ? Kind::contents : Kind::side_effect, path);
  return call_next<void*>("fopen", path, mode);
}

int noted_stat(const char* path, struct stat* status, int flags) {
  note(Kind::status, path);
  return fstatat(AT_FDCWD, path, status, flags);
}

}  // namespace

void start_observing(Family family) {
  if (family != Family::driver) observations = new Observations{family};
}

void send_dependencies_to(int socket) {
  if (!observations) return;
  if (std::exchange(observations->socket, socket) >= 0) observations->noted.clear();
  for (const Dependency& dependency : std::exchange(observations->at_load, {})) {
    send_message(socket, Topic::dependency, encode(dependency));
  }
}

void note_loaded_libraries() {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void*) {
        if (support::file_name(object->dlpi_name).starts_with("libnvrtc-builtins"))
          note(Kind::library, object->dlpi_name);
        return 0;
      },
      nullptr);
}

Observed::Observed() {
  compiler_running = true;
}

Observed::~Observed() {
  compiler_running = false;
}

// Defines the C library's function `name` under a C++ name that does not clash with its header.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ROLLCAGE_STAND_IN(Result, name, parameters)                                    \
  __attribute__((visibility("default"))) Result stand_in_##name parameters asm(#name); \
  Result stand_in_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
ROLLCAGE_STAND_IN(int, open, (const char* path, int flags, int mode)) { return noted_open(path, flags, mode); }
ROLLCAGE_STAND_IN(int, open64, (const char* path, int flags, int mode)) { return noted_open(path, flags, mode); }
ROLLCAGE_STAND_IN(void*, fopen, (const char* path, const char* mode)) { return noted_fopen(path, mode); }
ROLLCAGE_STAND_IN(void*, fopen64, (const char* path, const char* mode)) { return noted_fopen(path, mode); }
ROLLCAGE_STAND_IN(int, stat, (const char* path, struct stat* out)) { return noted_stat(path, out, 0); }
ROLLCAGE_STAND_IN(int, stat64, (const char* path, struct stat* out)) { return noted_stat(path, out, 0); }
ROLLCAGE_STAND_IN(int, __xstat, (int, const char* path, struct stat* out)) { return noted_stat(path, out, 0); }
ROLLCAGE_STAND_IN(int, __xstat64, (int, const char* path, struct stat* out)) { return noted_stat(path, out, 0); }
// clang-format on

ROLLCAGE_STAND_IN(int, __lxstat, (int, const char* path, struct stat* out)) {
  return noted_stat(path, out, AT_SYMLINK_NOFOLLOW);
}

ROLLCAGE_STAND_IN(int, access, (const char* path, int mode)) {
  note(Kind::status, path);
  return faccessat(AT_FDCWD, path, mode, 0);
}

ROLLCAGE_STAND_IN(void*, opendir, (const char* path)) {
  note(Kind::side_effect, path);
  return call_next<void*>("opendir", path);
}

ROLLCAGE_STAND_IN(char*, realpath, (const char* path, char* out)) {
  note(Kind::resolution, path);
  return call_next<char*>("realpath", path, out);
}

ROLLCAGE_STAND_IN(char*, getcwd, (char* out, size_t size)) {
  note(Kind::folder, "");
  return call_next<char*>("getcwd", out, size);
}

ROLLCAGE_STAND_IN(char*, getenv, (const char* name)) {
  note(Kind::variable, name);
  return secure_getenv(name);
}

// NVRTC and nvJitLink would start the driver to use its cache, which costs a new process more than most
// compiles do. To them this is a machine without one.
struct Opening {
  const char* path;
  void* dlopen;
};
extern "C" __attribute__((used)) Opening rollcage_choose_library(const char* path) {
  const bool hidden = observations && path && support::file_name(path).starts_with("libcuda.so");
  return {hidden ? "/dev/null/libcuda.so" : path, dlsym(RTLD_NEXT, "dlopen")};
}

// It must end in a jump: dlopen searches the run path of whoever it returns to.
asm(R"(
  .pushsection .text
  .globl dlopen
  .type dlopen, @function
dlopen:
  push %rsi
  call rollcage_choose_library
  pop %rsi
  mov %rax, %rdi
  jmp *%rdx
  .popsection
)");

}  // namespace rollcage::compile::worker
