#include "intercept/loader/shortcuts.hpp"

#include "intercept/loader/freestanding.hpp"
#include "intercept/loader/redirect.hpp"
#include "intercept/loader/stubs.hpp"

extern "C" {
[[gnu::visibility("hidden")]] extern char rollcage_shortcuts[];
// Each calls its `real`, and else jumps to its `target`.
rollcage::intercept::Export rollcage_shortcut_exports[ROLLCAGE_SHORTCUT_COUNT];
}

namespace rollcage::intercept {
namespace {

// In the order of stubs.S.
constexpr const char* kShortened[ROLLCAGE_SHORTCUT_COUNT] = {
    "cuCtxGetDevice_v2", "cuDevicePrimaryCtxGetState", "cuCtxGetDevice", "cuCtxGetCurrent"};

int decline() {
  return 1;
}

}  // namespace

// The first driver keeps them, also when it is closed and opened again.
void* entrance_of(const Export& function) {
  void* stub = stub_of(function);
  for (size_t index = 0; index < ROLLCAGE_SHORTCUT_COUNT; ++index) {
    Export& shortcut = rollcage_shortcut_exports[index];
    if (!equal(function.name, kShortened[index]) || (shortcut.target && shortcut.target != stub)) continue;
    shortcut.real = reinterpret_cast<void*>(decline);
    __atomic_store_n(&shortcut.target, stub, __ATOMIC_RELAXED);
    return rollcage_shortcuts + index * ROLLCAGE_SHORTCUT_SIZE;
  }
  return stub;
}

void open_shortcut(const Export& function) {
  for (Export& shortcut : rollcage_shortcut_exports) {
    if (__atomic_load_n(&shortcut.target, __ATOMIC_RELAXED) == stub_of(function))
      __atomic_store_n(&shortcut.real, function.real, __ATOMIC_RELEASE);
  }
}

}  // namespace rollcage::intercept
