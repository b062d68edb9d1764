#include "runtime/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>

#include "cuda/codes.hpp"
#include "findings/catalogue/library.hpp"
#include "findings/catalogue/process.hpp"
#include "findings/catalogue/progress.hpp"
#include "rules/handles.hpp"
#include "runtime/access.hpp"
#include "support/guest.hpp"

namespace rollcage::runtime::detail {
namespace {

// From before start_driver takes its lock, which a child could never get.
std::atomic<pid_t> started_by;

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked = started_by != 0; });
}

#define ROLLCAGE_NAME(name) #name,
constexpr const char* kNeeded[] = {ROLLCAGE_RUNTIME_CALLS(ROLLCAGE_NAME)};
#undef ROLLCAGE_NAME

struct DriverQueries : rules::Queries {
  DriverQueries() : Queries(of<cuda::Query>()) {}
};

void open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    fail(findings::Finding(findings::kCudaUnavailable, "the driver cannot be loaded")
             .add("loader", dlerror()));
  for (const char* symbol : kNeeded) {
    if (!dlsym(library, symbol))
      fail({findings::kCudaUnavailable, fmt::format("the driver is too old: it has no {}", symbol)});
  }
  cuda::use_driver([&](const char* symbol) { return dlsym(library, symbol); });
  dlerror();  // the program must not find ours
  link_map* map = nullptr;
  driver.path = dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace

const rules::Queries& queries() {
  return support::forever<DriverQueries>();
}

void start_driver() {
  static std::mutex mutex;
  static bool started = false;
  if (forked) fail_after_fork();
  started_by = getpid();
  const std::lock_guard lock(mutex);
  if (started) return;
  try {
    started_by = getpid();  // another thread's attempt may have failed meanwhile
    open_driver();
    if (const CUresult result = cuda::real.cuInit(0))
      fail({findings::kCudaUnavailable, call_failed(result, "cuInit").message}, result);
  } catch (...) {
    started_by = 0;
    throw;
  }
  driver.version = cuda::Query::version();
  started = true;
}

void fail_after_fork() {
  fail(rules::use_after_fork("rollcage::runtime", started_by, {.call = "cuInit"}));
}

findings::Finding call_failed(CUresult result, std::string_view call) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  cuda::real.cuGetErrorName(result, &name);
  cuda::real.cuGetErrorString(result, &meaning);
  findings::Finding finding(cuda::is_sticky(result) ? findings::kDeviceFault : findings::kCallFailed,
                            fmt::format("{} failed with {}", call, name ? name : std::to_string(result)));
  if (meaning) finding.add("driver", meaning);
  return finding;
}

void fail_call(CUresult result, std::string_view call) {
  fail(call_failed(result, call), result);
}

}  // namespace rollcage::runtime::detail
