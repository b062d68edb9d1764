#pragma once

#include <span>

#include "tracker/code.hpp"

// The one walk of a kernel's arguments, which the quick path, the recorder and the rules all take.
namespace rollcage::rules {

using tracker::looks_like_address;
using tracker::word_at;

// `kernel` is a KernelFacts or a LaunchPlan. `locate` gives the address of the argument with an index. With
// `guesses`, whatever is plausible is taken for a pointer. Returns whether the walk came to its end. The
// visitor has any of these, and ends it with false:
//   bool entry(index, start, size)   before an argument is read
//   void plausible(index, address)   for one that looks like an address
//   void zero(index)                 for one of a pointer's size that is 0
//   bool pointer(slot, address)      for a pointer other than null that the kernel may follow. Until its PTX
//                                    has been read, that is any plausible one, which may be the reason to
//                                    read it.
template <class Kernel, class Locate, class Visitor>
[[gnu::always_inline]] inline bool walk_arguments(const Kernel& kernel, Locate locate, bool guesses,
                                                  Visitor&& visitor) {
  const auto follow = [&](formats::ParameterSlot slot, uint64_t value) __attribute__((always_inline)) {
    if constexpr (requires { visitor.pointer(slot, value); })
      return value == 0 || visitor.pointer(slot, value);
    return true;
  };
  const std::span parameters = kernel.parameters();
  const auto* known = kernel.dereferenced_if_known();
  for (size_t index = 0; index < parameters.size(); ++index) {
    const uint64_t size = parameters[index].size;
    const void* start = locate(index);
    if constexpr (requires { visitor.entry(index, start, size); }) {
      if (!visitor.entry(index, start, size)) [[unlikely]]
        return false;
    }
    if (size != sizeof(void*)) continue;
    const uint64_t value = word_at(start, 0);
    if (looks_like_address(value)) {
      if constexpr (requires { visitor.plausible(index, value); }) visitor.plausible(index, value);
      if (known && !guesses && !known->whole[index]) continue;
    } else if (value == 0) {
      if constexpr (requires { visitor.zero(index); }) visitor.zero(index);
      continue;
    } else if (!known || !known->whole[index]) {
      continue;
    }
    if (!follow({static_cast<uint32_t>(index), 0}, value)) [[unlikely]]
      return false;
    if (Kernel::kLearns && !known) [[unlikely]]
      known = kernel.dereferenced_if_known();
  }
  if (!known || known->fields.empty()) return true;
  return std::ranges::all_of(known->fields, [&](formats::ParameterSlot slot) {
    return follow(slot, word_at(locate(slot.parameter), slot.offset));
  });
}

// Whether every argument of 8 bytes that looks like an address is taken for one.
template <class Kernel>
bool guesses_pointers(const Kernel& kernel, bool strict) {
  return strict && !kernel.is_from_library();
}

}  // namespace rollcage::rules
