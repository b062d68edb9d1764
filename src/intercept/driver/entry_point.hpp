#pragma once

#include <atomic>
#include <cstring>
#include <span>
#include <string_view>

#include "cuda/queries.hpp"
#include "recorder/layout.hpp"
#include "rules/check.hpp"

// What the generated code and the rest of this folder share.
namespace rollcage::intercept::driver {

using cuda::ask;
using cuda::Query;
using cuda::real;
using cuda::word;
using rules::Parameter;
using tracker::Kind;

// One row of entry_points.txt for one exported name.
struct EntryPoint {
  std::string_view symbol;
  void** original;  // in `real`
  void* hook;
  rules::Signature signature;
  recorder::Role role = recorder::Role::query;
  uint32_t traits = 0;  // recorder::Trait
  bool per_thread_stream = false;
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

// The kinds whose handles are plain integers share one type.
template <class Handle>
constexpr Kind kind_of(Handle* /*slot*/) {
  static_assert(std::is_pointer_v<Handle>);
#define KIND(id, type, ...) \
  if (std::is_same_v<std::remove_const_t<Handle>, type>) return Kind::id;
#include "tracker/kinds.def"
#undef KIND
  __builtin_unreachable();
}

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
