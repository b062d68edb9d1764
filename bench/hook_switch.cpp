// Switches the driver's hooks off and on in a guarded process, and counts their calls, for loop_costs.py.
// It changes where the auditor's stubs jump, so a function that is switched off still passes its stub.

#include <dlfcn.h>

#include <cstring>
#include <span>
#include <vector>

#include "intercept/loader/exports.hpp"

namespace {

using rollcage::intercept::Export;

struct alignas(8) Hook {
  void* target;
  uint64_t calls;
  char rest[sizeof(Export) - 2 * sizeof(uint64_t)];  // so that each lies equally far from its Export
};

std::span<Export> exports;
std::vector<Hook> hooks;

}  // namespace

extern "C" {

[[gnu::visibility("hidden")]] uint64_t distance_to_hook;
[[gnu::visibility("hidden")]] void count_call();

// A stub leaves its Export's address in r11.
asm(R"(
  .pushsection .text
count_call:
  mov distance_to_hook(%rip), %r10
  lock incq 8(%r10,%r11)
  jmp *(%r10,%r11)
  .popsection
)");

// Call once, when the program has used every function that it will. Returns how many the driver has, or 0 if
// it is not guarded.
[[gnu::visibility("default")]] size_t find_hooks() {
  constexpr unsigned char kStubStart[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x4c, 0x8d, 0x1d};  // endbr64; lea to r11
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  char* stub = driver ? static_cast<char*>(dlsym(driver, "cuInit")) : nullptr;
  if (!stub || std::memcmp(stub, kStubStart, sizeof kStubStart) != 0) return 0;
  int32_t offset = 0;
  std::memcpy(&offset, stub + sizeof kStubStart, sizeof offset);
  const auto* library = reinterpret_cast<Export*>(stub + sizeof kStubStart + sizeof offset + offset)->library;
  exports = {library->exports, library->export_count};
  for (const Export& function : exports) hooks.push_back({function.target});
  distance_to_hook = reinterpret_cast<uint64_t>(hooks.data()) - reinterpret_cast<uint64_t>(exports.data());
  return exports.size();
}

[[gnu::visibility("default")]] const char* hook_name(size_t index) {
  return exports[index].name;
}

[[gnu::visibility("default")]] void switch_hook(size_t index, bool on) {
  exports[index].target = on ? hooks[index].target : exports[index].real;
}

[[gnu::visibility("default")]] void start_counting(size_t index) {
  hooks[index].calls = 0;
  exports[index].target = reinterpret_cast<void*>(count_call);
}

[[gnu::visibility("default")]] uint64_t stop_counting(size_t index) {
  switch_hook(index, true);
  return hooks[index].calls;
}
}
