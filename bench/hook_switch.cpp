// Switches the driver's hooks off and on in a guarded process, and counts their calls, for loop_costs.py.
// Wherever a library has kept the address of a function's stub, it puts the driver's own. A call that still
// comes to the stub goes straight on from there.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <cstring>
#include <span>
#include <unordered_map>
#include <vector>

#include "intercept/loader/exports.hpp"

namespace {

using rollcage::intercept::Export;

struct Hook {
  void* target;
  uint64_t calls = 0;
  std::vector<void**> places;  // that held its stub's address
};
static_assert(sizeof(Hook) == sizeof(Export), "each must lie equally far from its Export");

std::span<Export> exports;
std::vector<Hook> hooks;
std::unordered_map<void*, Hook*> by_stub;

// The Export that a stub or a shortcut works from; null for other code.
Export* export_of(void* code) {
  constexpr unsigned char kStart[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x4c, 0x8d, 0x1d};  // endbr64; lea to r11
  if (!code || std::memcmp(code, kStart, sizeof kStart) != 0) return nullptr;
  int32_t offset = 0;
  char* operand = static_cast<char*>(code) + sizeof kStart;
  std::memcpy(&offset, operand, sizeof offset);
  return reinterpret_cast<Export*>(operand + sizeof offset + offset);
}

int find_places(dl_phdr_info* object, size_t /*size*/, void* /*unused*/) {
  for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_W)) continue;
    const uint64_t start = (object->dlpi_addr + segment.p_vaddr + 7) / 8 * 8;
    for (void*& place : std::span(reinterpret_cast<void**>(start), segment.p_memsz / 8)) {
      const auto found = place ? by_stub.find(place) : by_stub.end();
      void* page = reinterpret_cast<void*>(reinterpret_cast<uint64_t>(&place) / 4096 * 4096);
      if (found != by_stub.end() && mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0)
        found->second->places.push_back(&place);
    }
  }
  return 0;
}

int decline() {
  return 1;
}

// Has a shortcut make this call, which it takes to have failed unless it returns 0.
void set_shortcut(const Export& function, void* call) {
  if (Export* shortcut = export_of(function.stub); shortcut != &function) shortcut->real = call;
}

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
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  const Export* first = export_of(driver ? dlsym(driver, "cuInit") : nullptr);
  if (!first) return 0;
  exports = {first->library->exports, first->library->export_count};
  for (const Export& function : exports) hooks.push_back({function.target});
  distance_to_hook = reinterpret_cast<uint64_t>(hooks.data()) - reinterpret_cast<uint64_t>(exports.data());
  for (size_t index = 0; index < exports.size(); ++index) by_stub[exports[index].stub] = &hooks[index];
  dl_iterate_phdr(find_places, nullptr);
  return exports.size();
}

[[gnu::visibility("default")]] const char* hook_name(size_t index) {
  return exports[index].name;
}

[[gnu::visibility("default")]] void switch_hook(size_t index, bool on) {
  Export& function = exports[index];
  function.target = on ? hooks[index].target : function.real;
  set_shortcut(function, function.real);
  for (void** place : hooks[index].places) *place = on ? function.stub : function.real;
}

// Of the calls that come to its stub or shortcut.
[[gnu::visibility("default")]] void start_counting(size_t index) {
  hooks[index].calls = 0;
  exports[index].target = reinterpret_cast<void*>(count_call);
  set_shortcut(exports[index], reinterpret_cast<void*>(decline));
}

[[gnu::visibility("default")]] uint64_t stop_counting(size_t index) {
  switch_hook(index, true);
  return hooks[index].calls;
}
}
