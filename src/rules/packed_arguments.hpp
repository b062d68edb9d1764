#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

// A launch's `extra`, which gives all of the arguments in one buffer. cuBLAS and PyCUDA launch that way.
namespace rollcage::rules {

struct PackedArguments {
  enum class State : uint8_t {
    unknown,  // there is nothing to check, or the driver will reject it by itself
    readable,
    unreadable,
    too_short,
  };

  // `kernel` is a KernelFacts or a LaunchPlan, with at least one parameter. `can_read` is given an address
  // that may be null, a size, and the name of that part; it is last asked about the part that is unreadable.
  template <class Kernel, class CanRead>
  [[gnu::always_inline]] State read(void* const* extra, const Kernel& kernel, CanRead can_read) {
    const size_t* given = nullptr;
    for (void* const* entry = extra;; entry += 2) {
      if (!can_read(entry, sizeof *entry, "extra")) [[unlikely]]
        return State::unreadable;
      if (entry[0] == CU_LAUNCH_PARAM_END) break;
      if (!can_read(entry + 1, sizeof *entry, "extra")) [[unlikely]]
        return State::unreadable;
      if (entry[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
        buffer = static_cast<const char*>(entry[1]);
      } else if (entry[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
        given = static_cast<const size_t*>(entry[1]);
      } else {
        return State::unknown;  // NVIDIA's own libraries have private forms
      }
    }
    if (!can_read(given, sizeof *given, "CU_LAUNCH_PARAM_BUFFER_SIZE")) [[unlikely]]
      return State::unreadable;
    size = *given;
    if (*given == 0 || *given > kernel.packed_size()) return State::unknown;
    if (!can_read(buffer, *given, "CU_LAUNCH_PARAM_BUFFER_POINTER")) [[unlikely]]
      return State::unreadable;
    if (*given == kernel.packed_size()) [[likely]]
      return State::readable;
    // A last parameter that is only cut short may end in padding.
    const auto last = kernel.parameters().back();
    return *given > last.offset && last.size > sizeof(uint64_t) ? State::unknown : State::too_short;
  }

  const char* buffer = nullptr;
  std::optional<uint64_t> size;
};

}  // namespace rollcage::rules
