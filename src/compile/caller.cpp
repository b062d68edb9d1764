#include "compile/caller.hpp"

#include <fpu_control.h>
#include <langinfo.h>
#include <sys/resource.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>

#include "compile/wire.hpp"
#include "support/file.hpp"
#include "support/mappings.hpp"
#include "support/text.hpp"

namespace rollcage::compile {
namespace {

constexpr int kLocaleCategories[] = {LC_CTYPE, LC_NUMERIC, LC_TIME, LC_COLLATE, LC_MONETARY, LC_MESSAGES};

// The lines of /proc/PID/status that have one of these labels.
std::string status_lines(std::string_view status, std::string_view labels) {
  std::string lines;
  for (const std::string_view line : support::split(status, '\n')) {
    if (support::is_among(line.substr(0, line.find(':')), labels)) lines += line;
  }
  return lines;
}

support::Digest inherited_state(std::string_view status) {
  std::string state = status_lines(status, "Umask NoNewPrivs Seccomp Seccomp_filters");
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    state += encode(limit);
  }
  for (const char* path : {"/", "/proc/thread-self/ns/mnt", "/proc/thread-self/ns/user"})
    state += encode(support::identity_of(path));
  const char* libraries = std::getenv("LD_LIBRARY_PATH");
  return support::digest(state).then(libraries ? libraries : "");
}

// By its mapping, since a coroutine's stack is not its thread's.
uint64_t size_of_large_stack() {
  const support::Mapping stack = support::mapping_at(reinterpret_cast<uint64_t>(__builtin_frame_address(0)));
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return stack.end - stack.start > limit.rlim_cur ? stack.end - stack.start : 0;
}

}  // namespace

support::Result<Caller> Caller::now() {
  const auto status = support::read_file("/proc/thread-self/status");
  if (!status) return status.error();
  Caller caller{status_lines(*status, "Uid Gid Groups CapEff")};
  caller.inherited = inherited_state(*status).then(caller.rights);
  std::string surroundings = encode(support::identity_of("."));
  for (char** entry = environ; entry && *entry; ++entry) surroundings.append(*entry).push_back('\0');
  caller.folder_and_environment = support::digest(surroundings);
  caller.large_stack = size_of_large_stack();
  return caller;
}

ThreadModes ThreadModes::now() {
  constexpr uint32_t kRaisedExceptions = 0x3f;
  ThreadModes modes{.sse = __builtin_ia32_stmxcsr() & ~kRaisedExceptions};
  _FPU_GETCW(modes.x87);
  for (const int category : kLocaleCategories)
    modes.locale.emplace_back(nl_langinfo(_NL_LOCALE_NAME(category)));
  return modes;
}

void ThreadModes::apply() const {
  for (size_t index = 0; index < locale.size() && index < std::size(kLocaleCategories); ++index)
    std::setlocale(kLocaleCategories[index], locale[index].c_str());
  __builtin_ia32_ldmxcsr(sse);
  _FPU_SETCW(x87);
}

}  // namespace rollcage::compile
