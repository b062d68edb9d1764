#pragma once

#include <atomic>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "driver_functions.hpp"
#include "recorder/layout.hpp"
#include "tracker/objects.hpp"

// What the generated code and the rest of this folder share.
namespace rollcage::intercept::driver {

using tracker::Kind;

// The driver's own functions; null for those that it lacks. Calls through these are not hooked.
extern Functions real;

// Calls a function of `real` that an older driver may lack.
template <class Function, class... Arguments>
CUresult ask(Function function, Arguments... arguments) {
  return function ? function(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
}

struct Parameter {
  enum class Use : uint8_t { value, handle, returned_handle, device_address };

  const char* name;
  Use use;
  Kind kind = Kind::context;  // of a handle
};

// One row of entry_points.txt for one exported name.
struct EntryPoint {
  std::string_view symbol;
  const char* name;  // with no suffix, as users know it
  void** original;   // in `real`
  void* hook;
  recorder::Role role;
  bool per_thread_stream = false;
  CUresult refusal = CUDA_ERROR_INVALID_VALUE;
  bool every_failure_is_probe = false;
  std::span<const CUresult> probes;
  std::span<const Parameter> parameters;
  uint32_t handles = 0;  // a bit for each parameter that is one
  // Which parameters have a place in a stream's order; -1 for none.
  struct Places {
    int8_t stream = -1, event = -1, awaited_context = -1;
  } places;
  bool returns_handles = false;
  std::string_view recorded_parameters;
  std::atomic<recorder::Ref> recorded = 0;  // set before its first call
};

// In order of symbol.
std::span<EntryPoint> entry_points();

std::string_view result_name(CUresult result);

// An argument or handle as the recorder and the tracker hold it.
template <class T>
uint64_t word(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uint64_t>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value);
  } else {
    uint64_t start = 0;
    std::memcpy(&start, &value, sizeof value < sizeof start ? sizeof value : sizeof start);
    return start;
  }
}

// clang-format off
constexpr Kind kind_of(CUcontext*) { return Kind::context; }
constexpr Kind kind_of(CUgreenCtx*) { return Kind::green_context; }
constexpr Kind kind_of(CUstream*) { return Kind::stream; }
constexpr Kind kind_of(CUevent*) { return Kind::event; }
constexpr Kind kind_of(CUmodule*) { return Kind::module; }
constexpr Kind kind_of(CUlibrary*) { return Kind::library; }
constexpr Kind kind_of(CUfunction*) { return Kind::function; }
constexpr Kind kind_of(CUkernel*) { return Kind::kernel; }
constexpr Kind kind_of(CUgraph*) { return Kind::graph; }
constexpr Kind kind_of(CUgraphExec*) { return Kind::graph_exec; }
constexpr Kind kind_of(CUlinkState*) { return Kind::link; }
constexpr Kind kind_of(CUmemoryPool*) { return Kind::pool; }
// clang-format on

// Where a call will put a handle of any kind.
struct HandleSlot {
  template <class Handle>
  HandleSlot(Handle* slot) : kind(kind_of(slot)), address(slot) {}
  HandleSlot(Kind of, const void* slot) : kind(of), address(slot) {}

  uint64_t get(size_t index = 0) const {
    uint64_t handle = 0;
    if (address) std::memcpy(&handle, static_cast<const uint64_t*>(address) + index, sizeof handle);
    return handle;
  }

  Kind kind;
  const void* address;
};

}  // namespace rollcage::intercept::driver
