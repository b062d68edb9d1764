#include "intercept/loader/redirect.hpp"

#include <dlfcn.h>

#include "intercept/loader/environment.hpp"
#include "intercept/loader/exports.hpp"
#include "intercept/loader/freestanding.hpp"
#include "intercept/loader/loaded_object.hpp"
#include "intercept/loader/shortcuts.hpp"
#include "intercept/loader/stubs.hpp"
#include "intercept/loader/waits.hpp"

extern "C" {
[[gnu::visibility("hidden")]] extern char rollcage_stubs[];
[[gnu::visibility("hidden")]] extern char rollcage_first_call[];
rollcage::intercept::Export rollcage_exports[ROLLCAGE_STUB_COUNT];
}

namespace rollcage::intercept {
namespace {

static_assert(sizeof(Export) == ROLLCAGE_EXPORT_SIZE && offsetof(Export, target) == 0 &&
              offsetof(Export, real) == 8);

struct KnownLibrary {
  const char* soname;
  const char* prefix;
  LibraryKind kind;
};

constexpr KnownLibrary kKnownLibraries[] = {
    {"libcuda.so", "cu", LibraryKind::driver},
    {"libnvvm.so", "nvvm", LibraryKind::nvvm},
    {"libnvrtc.so", "nvrtc", LibraryKind::nvrtc},
    {"libnvrtc.alt.so", "nvrtc", LibraryKind::nvrtc},
    {"libnvJitLink.so", "nvJitLink", LibraryKind::jitlink},
    {"libnccl", "nccl", LibraryKind::nccl},  // a wheel may add a hash to that
};

// Under --guard-memory the guard must meet CuPy before its first array, which comes before any call to the
// driver.
constexpr KnownLibrary kCuPy{"/cupy/cuda/memory.", "PyInit_memory", LibraryKind::cupy};

bool is_cupy(const char* path) {
  while (*path && !after(path, kCuPy.soname)) ++path;
  return *path != 0;
}

struct Load {
  LoadedLibrary library;
  const link_map* map;
  uint64_t path_hash;
};

constexpr size_t kMostLoads = 64;

// Written only under the loader's lock.
Load loads[kMostLoads];
size_t load_count;
size_t export_count;
const link_map* program;

bool is_api(const LoadedObject& object, const Elf64_Sym& symbol, const KnownLibrary& known) {
  if (!LoadedObject::exported(symbol)) return false;
  const char* name = object.name(symbol);
  while (*name == '_') ++name;
  // The debugger's entry points are no part of the API, and cuda-gdb finds them by these symbols.
  return after(name, known.prefix) && !after(name, "cudbg");
}

// Frameworks call these for each operation. Their stubs and Exports come first, and so share a page each. The
// guard has many more quick paths than would fit there.
bool is_frequent(const char* name) {
  constexpr const char* kStarts[] = {"cuLaunchKernel",     "cuKernelGet",      "cuKernelSet",
                                     "cuFuncSetAttribute", "cuGetErrorString", "cuStreamIsCapturing",
                                     "cuMemsetD8Async",    "cuMemcpyDtoDAsync"};
  for (const char* start : kStarts) {  // NOLINT(readability-use-anyofallof): there is no C++ library here
    if (after(name, start)) return true;
  }
  return false;
}

// The record of an earlier load of this file if there is one, so that a loop of dlopen and dlclose uses no
// more.
Load* claim_load(const link_map& map, size_t count) {
  uint64_t path_hash = 0;
  for (const char* letter = map.l_name; *letter; ++letter) path_hash = path_hash * 131 + *letter;
  for (Load* load = loads; load < loads + load_count; ++load) {
    if (load->library.closed && load->path_hash == path_hash && load->library.export_count == count)
      return load;
  }
  Export* exports = load_count < kMostLoads ? claim_exports(count) : nullptr;
  if (!exports) return nullptr;
  Load* load = &loads[load_count++];
  load->path_hash = path_hash;
  load->library.exports = exports;
  load->library.export_count = count;
  return load;
}

bool redirect(const link_map& map, const LoadedObject& object, const KnownLibrary& known) {
  size_t count = 0;
  for (const Elf64_Sym& symbol : object) count += is_api(object, symbol, known) ? 1 : 0;
  const WritableSymbols writable(object);
  Load* load = writable ? claim_load(map, count) : nullptr;
  if (!load) return false;

  LoadedLibrary& library = load->library;
  load->map = &map;
  library = {known.kind, false, library.generation + 1, map.l_name, library.exports, count};
  Export* next = library.exports;
  const auto redirect_those = [&](bool frequent) {
    for (Elf64_Sym& symbol : object) {
      if (!is_api(object, symbol, known) || is_frequent(object.name(symbol)) != frequent) continue;
      Export& function = *next++;
      function = {rollcage_first_call, object.address(symbol), nullptr, object.name(symbol), &library};
      function.stub = entrance_of(function);
      symbol.st_value = reinterpret_cast<Elf64_Addr>(function.stub) - map.l_addr;
    }
  };
  redirect_those(true);
  redirect_those(false);
  return true;
}

template <class Function>
Function loader_function(const char* name) {
  for (const link_map* map = program; map; map = map->l_next) {
    const LoadedObject object(*map);
    if (!after(object.soname(), "libc.so.") && !after(object.soname(), "libdl.so.")) continue;
    if (const Elf64_Sym* symbol = object.find_symbol(name))
      return reinterpret_cast<Function>(object.address(*symbol));
  }
  return nullptr;
}

void* bind_nothing(Export* called, const ProcessStart& /*start*/) {
  return called->real;
}

// Threads may race through this: the loader gives each the same library.
BindFunction load_guard() {
  const auto open = loader_function<decltype(&dlmopen)>("dlmopen");
  const auto find = loader_function<decltype(&dlsym)>("dlsym");
  const auto error = loader_function<decltype(&dlerror)>("dlerror");
  void* guard = open ? open(LM_ID_BASE, "$ORIGIN/librollcage-guard.so", RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (void* bind = guard ? find(guard, "rollcage_bind") : nullptr)
    return reinterpret_cast<BindFunction>(bind);
  const char* reason = error ? error() : nullptr;
  say("this process is not guarded:", reason ? reason : "it has no dlmopen");
  return bind_nothing;
}

}  // namespace

Export* claim_exports(size_t count) {
  if (export_count + count > ROLLCAGE_STUB_COUNT) return nullptr;
  export_count += count;
  return rollcage_exports + export_count - count;
}

void* stub_of(const Export& entry) {
  return rollcage_stubs + (&entry - rollcage_exports) * ROLLCAGE_STUB_SIZE;
}

void redirect_exports(const link_map& map) {
  const LoadedObject object(map);
  for (const KnownLibrary& known : kKnownLibraries) {
    if (after(object.soname(), known.soname) && !redirect(map, object, known))
      say("cannot guard", map.l_name);
  }
  if (may_guard_memory() && is_cupy(map.l_name) && !redirect(map, object, kCuPy))
    say("cannot guard", map.l_name);
}

void note_closed(const link_map& map) {
  for (Load* load = loads; load < loads + load_count; ++load) {
    if (load->map == &map) load->library.closed = true;
  }
}

void note_program(const link_map& map) {
  if (!program) program = &map;
}

extern "C" void* rollcage_resolve(Export* called) {
  static BindFunction guard;
  BindFunction bind = __atomic_load_n(&guard, __ATOMIC_ACQUIRE);
  if (!bind) {
    bind = load_guard();
    __atomic_store_n(&guard, bind, __ATOMIC_RELEASE);
    bind_waits();
  }
  void* target = bind(called, {first_stderr(), first_supervisor(), has_findings_waiting});
  __atomic_store_n(&called->target, target, __ATOMIC_RELEASE);
  open_shortcut(*called);
  return target;
}

}  // namespace rollcage::intercept
