#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace rollcage::support {

// The place for a key, such as an address, in a table whose size is a power of two.
constexpr size_t spread(uint64_t key, size_t places) {
  return key * 0x9e37'79b9'7f4a'7c15 >> (64 - std::countr_zero(places));
}

}  // namespace rollcage::support
