#pragma once

#include <array>
#include <span>

#include "tracker/code.hpp"

namespace rollcage::tracker {

// A thread's copy of what each launch needs of a KernelFacts, whose own parts lie on several pages. Between
// two launches a framework runs enough code to push those out of the processor's caches.
struct alignas(64) LaunchPlan {
  static constexpr size_t kMostParameters = 24;
  static constexpr bool kLearns = false;

  struct Parameter {
    uint16_t offset;
    uint16_t size;
  };
  struct Dereferenced {
    struct Bits {
      bool operator[](size_t index) const { return (bits >> index & 1) != 0; }
      uint32_t bits = 0;
    } whole;
    static constexpr std::array<formats::ParameterSlot, 0> fields{};  // NOLINT(readability-identifier-naming)
  };

  LaunchPlan() = default;
  // `kernel` is prepared.
  LaunchPlan(uint64_t of_handle, uint64_t in_epoch, const KernelFacts& kernel);

  // As in KernelFacts.
  uint32_t recorded_name() const { return name; }
  bool is_from_library() const { return from_library; }
  bool may_hide_pointers() const { return hides_pointers; }
  std::span<const Parameter> parameters() const { return {places.data(), count}; }
  uint64_t packed_size() const { return bytes; }
  const Dereferenced* dereferenced_if_known() const { return looked_into ? &dereferenced : nullptr; }

  uint64_t handle = 0;
  uint64_t epoch = UINT64_MAX;
  uint32_t name = 0;
  Dereferenced dereferenced;
  uint16_t bytes = 0;
  uint8_t count = 0;
  bool from_library = false;
  bool hides_pointers = false;
  bool looked_into = false;
  // If not, its arguments must be checked against the KernelFacts: they are many, or hold pointers that the
  // kernel follows, or tensor maps, or are not known.
  bool has_parameters = false;
  std::array<Parameter, kMostParameters> places{};
};
static_assert(sizeof(LaunchPlan) == 128);

}  // namespace rollcage::tracker
