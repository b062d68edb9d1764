#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "rollcage/context.hpp"

namespace rollcage::runtime {

struct Launch {
  struct Dimensions {
    template <std::integral X = int, std::integral Y = int, std::integral Z = int>
    constexpr Dimensions(X width = 1, Y height = 1, Z depth = 1)
        : x(clamped(width)), y(clamped(height)), z(clamped(depth)) {}
    uint32_t x, y, z;

   private:
    // What does not fit becomes what a launch refuses.
    static constexpr uint32_t clamped(std::integral auto count) {
      return std::cmp_less(+count, 0)          ? 0
             : std::in_range<uint32_t>(+count) ? static_cast<uint32_t>(count)
                                               : UINT32_MAX;
    }
  };

  Dimensions grid = {};
  Dimensions block = {};
  uint32_t shared_bytes = 0;  // dynamic; the kernel is opted in to more than 48 KiB as needed
  bool cooperative = false;
};

// Loaded device code. It is unloaded only after the kernels that were launched from it.
class ROLLCAGE_API Module {
 public:
  // `image` is a cubin, a fatbin or PTX, and is not needed afterwards.
  Module(const Context& context, std::string_view image);

 private:
  friend detail::Access;
  detail::Handle<detail::ModuleState> state_;
};

class ROLLCAGE_API Kernel {
 public:
  // `name` is the symbol: mangled, unless the kernel is extern "C".
  Kernel(const Module& module, std::string_view name);

  const std::string& name() const;
  std::span<const size_t> parameter_sizes() const;
  // A cooperative launch with as many blocks, along x, as can be resident at once.
  Launch cooperative(Launch::Dimensions block, uint32_t shared_bytes = 0) const;

 private:
  friend detail::Access;
  detail::Handle<detail::KernelState> state_;
};

}  // namespace rollcage::runtime
