#include "reduce/crash_site.hpp"

#include <elfutils/libdwfl.h>
#include <fmt/core.h>

#include <memory>
#include <mutex>

#include "reduce/failure.hpp"
#include "support/path.hpp"

namespace rollcage::reduce {
namespace {

struct Unwinding {
  Dwfl* process;
  std::string site;
  int frames_left = 32;
};

int visit_frame(Dwfl_Frame* frame, void* argument) {
  auto& [process, site, frames_left] = *static_cast<Unwinding*>(argument);
  Dwarf_Addr address = 0;
  if (frames_left-- == 0 || !dwfl_frame_pc(frame, &address, nullptr)) return DWARF_CB_ABORT;
  Dwfl_Module* module = dwfl_addrmodule(process, address);
  if (!module) {
    site = "an address outside any binary";
    return DWARF_CB_ABORT;
  }
  Dwarf_Addr start = 0;
  const std::string_view name = support::file_name(
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
  if (!name.starts_with("libc.so") && !name.starts_with("libc-") && !name.starts_with("libstdc++") &&
      !name.starts_with("libgcc_s")) {
    site = fmt::format("{}+{:#x}", name, address - start);
    return DWARF_CB_ABORT;
  }
  const char* symbol = dwfl_module_addrname(module, address);
  const std::string_view function = symbol ? symbol : "";
  if (!function.ends_with("alloc") && !function.ends_with("free")) return DWARF_CB_OK;
  site = kDamagedHeap;
  return DWARF_CB_ABORT;
}

// Unwinding needs none, and the standard search would ask servers for it.
int find_no_debug_information(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                              GElf_Word, char**) {
  return -1;
}

}  // namespace

std::string crash_site_of(pid_t thread) {
  static std::mutex libdw;
  const std::lock_guard lock(libdw);
  static const Dwfl_Callbacks callbacks{dwfl_linux_proc_find_elf, find_no_debug_information};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> process(dwfl_begin(&callbacks), dwfl_end);
  Unwinding unwinding{process.get()};
  if (process && dwfl_linux_proc_report(process.get(), thread) == 0 &&
      dwfl_report_end(process.get(), nullptr, nullptr) == 0 &&
      dwfl_linux_proc_attach(process.get(), thread, true) == 0) {
    dwfl_getthread_frames(process.get(), thread, visit_frame, &unwinding);
  }
  return unwinding.site;
}

}  // namespace rollcage::reduce
