#include "runtime/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>

#include "findings/catalogue/library.hpp"
#include "findings/catalogue/process.hpp"
#include "findings/catalogue/progress.hpp"
#include "rules/handles.hpp"
#include "rules/sticky.hpp"
#include "runtime/access.hpp"

namespace rollcage::runtime::detail {
namespace {

// From before start_driver takes its lock, which a child could never get.
std::atomic<pid_t> started_by;

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked = started_by != 0; });
}

template <class Function>
void bind_call(void* library, Function& function, const char* symbol) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (!function)
    fail({findings::kCudaUnavailable, fmt::format("the driver is too old: it has no {}", symbol)});
}

void open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    fail(findings::Finding(findings::kCudaUnavailable, "the driver cannot be loaded")
             .add("loader", dlerror()));
    // The second macro sees the name after cuda.h has added its version.
#define ROLLCAGE_TEXT(name) #name
#define ROLLCAGE_BIND(name) bind_call(library, driver.name, ROLLCAGE_TEXT(name));
  ROLLCAGE_RUNTIME_CALLS(ROLLCAGE_BIND)
#undef ROLLCAGE_BIND
#undef ROLLCAGE_TEXT
  link_map* map = nullptr;
  driver.path = dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace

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
    if (const CUresult result = driver.cuInit(0))
      fail({findings::kCudaUnavailable, call_failed(result, "cuInit").message}, result);
  } catch (...) {
    started_by = 0;
    throw;
  }
  driver.cuDriverGetVersion(&driver.version);
  started = true;
}

void fail_after_fork() {
  fail(rules::use_after_fork("rollcage::runtime", started_by, {.call = "cuInit"}));
}

findings::Finding call_failed(CUresult result, std::string_view call) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver.cuGetErrorName(result, &name);
  driver.cuGetErrorString(result, &meaning);
  findings::Finding finding(rules::is_sticky(result) ? findings::kDeviceFault : findings::kCallFailed,
                            fmt::format("{} failed with {}", call, name ? name : std::to_string(result)));
  if (meaning) finding.add("driver", meaning);
  return finding;
}

void fail_call(CUresult result, std::string_view call) {
  fail(call_failed(result, call), result);
}

}  // namespace rollcage::runtime::detail
