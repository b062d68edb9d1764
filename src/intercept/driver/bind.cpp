#include "intercept/driver/bind.hpp"

#include <algorithm>

#include "clients/cuda_runtime.hpp"
#include "clients/cupy.hpp"
#include "clients/pytorch.hpp"
#include "intercept/driver/addresses.hpp"
#include "intercept/driver/guarded_memory.hpp"
#include "intercept/failures/culprit.hpp"
#include "intercept/failures/out_of_memory.hpp"
#include "intercept/guard/guard.hpp"
#include "recorder/store.hpp"
#include "support/file.hpp"

namespace rollcage::intercept::driver {
namespace {

struct GuardedDriver {
  support::ForkSafeMutex mutex;
  std::atomic<const LoadedLibrary*> library = nullptr;
  uint32_t generation = 0;
  bool warned = false;
};

EntryPoint* find_entry(std::string_view symbol) {
  const auto found = std::ranges::lower_bound(entry_points(), symbol, {}, &EntryPoint::symbol);
  return found != entry_points().end() && found->symbol == symbol ? &*found : nullptr;
}

// One driver is guarded at a time: the first to be used, until it is closed.
bool claim(const LoadedLibrary& library) {
  auto& guarded = support::forever<GuardedDriver>();
  const std::lock_guard lock(guarded.mutex);
  const LoadedLibrary* current = guarded.library;
  if (current == &library && guarded.generation == library.generation) return true;
  if (current && current != &library && !current->closed) {
    if (!std::exchange(guarded.warned, true))
      support::notice(std::string("a second driver is not guarded: ") + library.path);
    return false;
  }
  real = {};
  for (const Export& function : std::span(library.exports, library.export_count)) {
    if (const EntryPoint* entry = find_entry(function.name)) *entry->original = function.real;
  }
  guarded.library = &library;
  guarded.generation = library.generation;
  return true;
}

// A function that is not in our headers may make a handle of any kind, whatever its name. The exceptions are
// those of the graphics interfaces that make none.
void note_unknown_function(std::string_view name) {
  constexpr std::string_view kGraphics[] = {"cuGL", "cuEGL", "cuVDPAU", "cuGraphics"};
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(kGraphics, starts_name) && name.find("CtxCreate") == std::string_view::npos) {
    if (name.ends_with("Frame"))
      ProcessState::get().tracker.made_unseen[index_of(Kind::array)] = true;  // EGL's holds some
    return;
  }
  ProcessState::get().tracker.assume_all_made_unseen();
  recorder::note_fact("unknown function", name);
}

}  // namespace

void* bind(Export& called) {
  // Clients ask each driver that they find for its version, and then use one of them.
  const std::string_view name = called.name;
  if (name == "cuDriverGetVersion" || !claim(*called.library) || !real.cuCtxGetCurrent) return called.real;
  if (name == "cuInit") failures::listen_for_faults();
  EntryPoint* entry = find_entry(name);
  if (!entry) {
    note_unknown_function(name);
    return called.real;
  }
  if (GuardedMemory* memory = ProcessState::get().guarded) clients::guard_pytorch(*memory);
  return hook_of(name);
}

void* hook_of(std::string_view symbol) {
  EntryPoint& entry = *find_entry(symbol);
  entry.recorded =
      recorder::intern_entry(entry.signature.name, entry.recorded_parameters, entry.role, entry.traits);
  return entry.hook;
}

void* bind_cupy(Export& called) {
  if (GuardedMemory* memory = ProcessState::get().guarded) clients::guard_cupy(*memory);
  return called.real;
}

void settle_findings() {
  failures::settle_shortage();
  if (user_settings().guard_memory) ProcessState::get().guarded->check_all();
}

const LoadedLibrary& guarded_driver() {
  return *support::forever<GuardedDriver>().library;
}

void SwapAddress::update(Call& call) {
  if (!address_ || !*address_) return;
  const LoadedLibrary& library = guarded_driver();
  const std::span exports(library.exports, library.export_count);
  const auto found = std::ranges::find(exports, *address_, &Export::real);
  if (found != exports.end()) {
    *address_ = found->stub;
  } else if (std::ranges::find(exports, *address_, &Export::stub) == exports.end()) {
    note_unknown_function(reinterpret_cast<const char*>(call.arguments()[0]));
  }
}

CUresult get_export_table(const void** table, const CUuuid* id) {
  clients::note_runtime(word(__builtin_return_address(0)));
  return real.cuGetExportTable(table, id);
}

}  // namespace rollcage::intercept::driver
