#pragma once

#include <span>

#include "tracker/code.hpp"

// The one walk of a kernel's arguments, which the quick path, the recorder and the rules all take.
namespace rollcage::rules {

using tracker::looks_like_address;
using tracker::word_at;

// `locate` gives the address of the argument with an index. With `guesses`, whatever is plausible is taken
// for a pointer. Returns whether the walk came to its end. The visitor has any of these, and ends it with
// false:
//   bool entry(index, start, size)   before an argument is read
//   void plausible(index, address)   for one that looks like an address
//   void zero(index)                 for one of a pointer's size that is 0
//   bool pointer(slot, address)      for a pointer other than null that the kernel may follow. Until its PTX
//                                    has been read, that is any plausible one, which may be the reason to
//                                    read it.
template <class Locate, class Visitor>
[[gnu::always_inline]] inline bool walk_arguments(const tracker::KernelFacts& kernel, Locate locate,
                                                  bool guesses, Visitor&& visitor) {
  const auto follow = [&](formats::ParameterSlot slot, uint64_t value) __attribute__((always_inline)) {
    if constexpr (requires { visitor.pointer(slot, value); })
      return value == 0 || visitor.pointer(slot, value);
    return true;
  };
  const std::span parameters(kernel.layout().parameters);
  const tracker::KernelFacts::Dereferenced* known = kernel.dereferenced_if_known();
  for (size_t index = 0; index < parameters.size(); ++index) {
    const uint64_t size = parameters[index].size;
    const void* start = locate(index);
    if constexpr (requires { visitor.entry(index, start, size); }) {
      if (!visitor.entry(index, start, size)) return false;
    }
    if (size != sizeof(void*)) continue;
    const uint64_t value = word_at(start, 0);
    const bool plausible = looks_like_address(value);
    if constexpr (requires { visitor.plausible(index, value); }) {
      if (plausible) visitor.plausible(index, value);
    }
    if constexpr (requires { visitor.zero(index); }) {
      if (value == 0) visitor.zero(index);
    }
    const bool matters = (plausible && (!known || guesses)) || (known && known->whole[index]);
    if (!matters) continue;
    if (!follow({static_cast<uint32_t>(index), 0}, value)) return false;
    if (!known) [[unlikely]]
      known = kernel.dereferenced_if_known();
  }
  if (!known || known->fields.empty()) return true;
  return std::ranges::all_of(known->fields, [&](formats::ParameterSlot slot) {
    return follow(slot, word_at(locate(slot.parameter), slot.offset));
  });
}

// Whether every argument of 8 bytes that looks like an address is taken for one.
inline bool guesses_pointers(const tracker::KernelFacts& kernel, bool strict) {
  return strict && !kernel.is_from_library();
}

}  // namespace rollcage::rules
