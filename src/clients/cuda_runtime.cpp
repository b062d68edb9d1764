#include "clients/cuda_runtime.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "recorder/reader.hpp"
#include "recorder/store.hpp"
#include "recorder/symbols.hpp"
#include "support/guest.hpp"
#include "support/mappings.hpp"
#include "support/path.hpp"

namespace rollcage::clients {
namespace {

// Places in the CUDA runtime, of which each library that links it statically has its own copy. It is known by
// its use of the driver's private tables.
std::array<std::atomic<uint64_t>, 256> runtime_addresses;

bool uses_code(const findings::Frame& frame) {
  constexpr std::string_view kUses[] = {"cudaLaunch",          "__cudaLaunch",       "__cudaGetKernel",
                                        "cudaGraphAdd",        "cudaMemcpyToSymbol", "cudaMemcpyFromSymbol",
                                        "cudaGetSymbolAddress"};
  return std::ranges::any_of(kUses, [&](std::string_view name) { return frame.function.starts_with(name); });
}

}  // namespace

bool caller_is_runtime(uint64_t return_address) {
  constexpr int64_t kRuntimeSize = 2 << 20;
  const auto is_near = [&](uint64_t other) {
    return std::abs(static_cast<int64_t>(other - return_address)) < kRuntimeSize;
  };
  if (std::ranges::none_of(runtime_addresses, is_near)) return false;
  // A program that holds the runtime may call the driver itself, with a direct call through its own PLT. The
  // runtime is never linked to the driver, so its calls are indirect.
  constexpr uint8_t kDirectCall = 0xe8;
  constexpr int32_t kFarthestPlt = 16 << 20;
  const auto* code = reinterpret_cast<const uint8_t*>(return_address);
  int32_t distance = 0;
  std::memcpy(&distance, code - sizeof distance, sizeof distance);
  return code[-5] != kDirectCall || distance >= 0 || distance < -kFarthestPlt;
}

bool runtime_is_using_code(uint64_t site_id) {
  struct Answers {
    support::ForkSafeMutex mutex;
    std::map<recorder::Ref, bool> by_stack;
  };
  auto& answers = support::forever<Answers>();
  findings::Site site{.id = site_id};
  {
    const std::lock_guard lock(answers.mutex);
    const auto known = answers.by_stack.find(recorder::native_stack(site.id));
    if (known != answers.by_stack.end()) return known->second;
  }
  recorder::Reader(recorder::own_recording()).expand(site);
  recorder::add_symbols(std::array{&site});
  const bool is_using = std::ranges::any_of(site.native, uses_code);
  const std::lock_guard lock(answers.mutex);
  return answers.by_stack[recorder::native_stack(site.id)] = is_using;
}

bool caller_is_nvidia(uint64_t return_address) {
  Dl_info caller{};
  dladdr(reinterpret_cast<void*>(return_address), &caller);
  return (caller.dli_fname && recorder::is_nvidia_library(caller.dli_fname)) ||
         caller_is_runtime(return_address);
}

bool caller_is_library(uint64_t return_address) {
  const std::string library = support::library_at(return_address);
  return recorder::is_nvidia_library(library) && !support::file_name(library).starts_with("libcudart");
}

void note_runtime(uint64_t return_address) {
  for (std::atomic<uint64_t>& slot : runtime_addresses) {
    uint64_t held = 0;
    if (slot.compare_exchange_strong(held, return_address) || held >> 16 == return_address >> 16) return;
  }
}

}  // namespace rollcage::clients
