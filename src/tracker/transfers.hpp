#pragma once

#include "formats/bytes.hpp"

// What a copy or a set touches.
namespace rollcage::tracker {

// `slices` of `rows` of `width` bytes.
struct Region {
  uint64_t address = 0;
  uint64_t width = 0;
  uint64_t rows = 1;
  uint64_t pitch = 0;
  uint64_t slices = 1;
  uint64_t slice_pitch = 0;

  // From the first byte to the last; 0 if empty, and the largest number if that overflows.
  uint64_t extent() const {
    if (width == 0 || rows == 0 || slices == 0) return 0;
    return formats::multiply_add(slices - 1, slice_pitch, formats::multiply_add(rows - 1, pitch, width));
  }
};

struct Side {
  enum class Space { none, array, host, device, unified };

  Space space = Space::none;
  Region region;  // an array's has its handle for an address, and is empty

  bool may_be_on_host() const { return space == Space::host || space == Space::unified; }
};

struct Transfer {
  Side target;
  Side source;
};

}  // namespace rollcage::tracker
