#include "intercept/compilers/compilers.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "intercept/compilers/handle.hpp"
#include "recorder/store.hpp"
#include "recorder/writer.hpp"
#include "support/file.hpp"
#include "support/guest.hpp"

namespace rollcage::intercept {
namespace {

// Several versions of a library can be loaded at once, so a hook must know which export it stands for. Each
// export that is used gets a slot, and with it an entry point of its own.
constexpr size_t kCompilerSlots = 256;

struct CompilerBinding {
  Export* called;
  std::string name;
  compile::Family family;
  std::string function;
  std::string abi;
  const CompilerHook* hook;
  recorder::Ref entry;
};

struct CompilerBindings {
  support::ForkSafeMutex mutex;
  std::array<std::unique_ptr<const CompilerBinding>, kCompilerSlots> slots;
};

// The libraries call their own exports, and so does a job that has to run in this process.
struct Nesting {
  bool inside = false;
};

uint64_t call_and_record(const CompilerBinding& binding, CompilerCall& call, const void* frame) {
  if (binding.hook->parameters.empty()) return binding.hook->handler(call);
  recorder::Writer& writer = recorder::Writer::of_this_thread();
  call.site = writer.site(frame);
  const size_t count = std::ranges::count(binding.hook->parameters, ',') + 1;
  struct Recorded {
    ~Recorded() { writer.end(record, recorder::Role::plain); }
    recorder::Writer& writer;
    recorder::CallRecord& record;

  } recorded{writer, writer.begin(binding.entry, recorder::Role::plain, call.site)};
  for (size_t index = 0; index < recorder::kArgumentWords; ++index)
    recorded.record.arguments[index] = index < count ? call.words[index] : 0;
  const uint64_t result = binding.hook->handler(call);
  if (const int status = static_cast<int>(result))
    recorded.record.failure = recorder::intern("error " + std::to_string(status));
  return result;
}

[[gnu::noinline]] uint64_t dispatch(size_t slot, const CompilerCall::Words& words, const void* frame) {
  const CompilerBinding& binding = *support::forever<CompilerBindings>().slots[slot];
  CompilerCall call{*binding.called, binding.family, binding.function, binding.abi, words};
  bool& inside = support::PerThread<Nesting>::get().inside;
  if (inside) return call.forward();
  if (binding.hook->takes_handle) {
    call.handle = find_compiler_handle(*binding.called->library, words[0]);
    if (!call.handle) return call.forward();
  }
  const int program_errno = errno;
  const support::Uncancellable uncancellable;
  uint64_t result = compile::traits(binding.family).failure;
  inside = true;
  try {
    result = call_and_record(binding, call, frame);
  } catch (const std::exception& error) {
    // Out of memory, in practice. The real handle lacks what was done in the worker, so it cannot stand in.
    support::notice(binding.name + " failed in Rollcage: " + error.what());
  }
  inside = false;
  errno = program_errno;
  return result;
}

template <size_t Slot, class... Word>
uint64_t slot_entry(Word... words) {
  return dispatch(Slot, {words...}, __builtin_dwarf_cfa());
}

template <size_t... Slot>
void* entry_of_slot(size_t slot, std::index_sequence<Slot...>) {
  using W = uint64_t;
  static constexpr std::array kEntries{&slot_entry<Slot, W, W, W, W, W, W, W, W, W, W>...};
  return reinterpret_cast<void*>(kEntries[slot]);
}

compile::Family compile_family(LibraryKind family) {
  return family == LibraryKind::nvvm    ? compile::Family::nvvm
         : family == LibraryKind::nvrtc ? compile::Family::nvrtc
                                        : compile::Family::jitlink;
}

}  // namespace

uint64_t CompilerCall::forward() const {
  return std::apply(
      [&](auto... word) { return reinterpret_cast<uint64_t (*)(decltype(word)...)>(called.real)(word...); },
      words);
}

void* bind_compiler(Export& called) {
  const compile::Family family = compile_family(called.library->kind);
  std::string_view name = called.name;
  std::string_view abi;
  // nvJitLink's header calls __nvJitLinkCreate_13_0. Other names with underscores are NVIDIA's private doors.
  if (const size_t version = name.find('_', 2); name.starts_with("__nvJitLink") && version != name.npos) {
    abi = name.substr(version + 1);
    name = name.substr(2, version - 2);
  }
  const std::string_view prefix = compile::traits(family).prefix;
  if (!name.starts_with(prefix)) return called.real;
  const std::string_view function = name.substr(prefix.size());
  const CompilerHook* hook = find_compiler_hook(family, function);
  if (!hook) return called.real;

  std::unique_ptr<const CompilerBinding> binding(
      new CompilerBinding{&called, called.name, family, std::string(function), std::string(abi), hook,
                          recorder::intern_entry(name, hook->parameters, recorder::Role::plain,
                                                 recorder::bits(recorder::Trait::of_compiler))});
  auto& bindings = support::forever<CompilerBindings>();
  const std::lock_guard lock(bindings.mutex);
  for (size_t slot = 0; slot < kCompilerSlots; ++slot) {
    auto& held = bindings.slots[slot];
    if (!held) held.swap(binding);
    if (held->called == &called && held->name == called.name)
      return entry_of_slot(slot, std::make_index_sequence<kCompilerSlots>());
  }
  throw std::length_error("too many compiler functions are in use");
}

}  // namespace rollcage::intercept
