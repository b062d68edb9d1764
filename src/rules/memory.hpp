#pragma once

#include "formats/bytes.hpp"
#include "rules/evidence.hpp"
#include "support/host_memory.hpp"

namespace rollcage::rules {

// One side of a copy or set: `slices` of `rows` of `width` bytes.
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

struct RegionUse {
  std::string_view call;
  Region region;
  support::Access access;
};

// The first byte that the CPU could not touch. What lies between rows does not count.
struct Obstacle {
  uint64_t address;
  support::Reach::Obstacle kind;
};
std::optional<Obstacle> find_obstacle(const Region& region, support::Access access,
                                      const support::Reach& whole);

Finding unreachable_host_range(const RegionUse& use, const Obstacle& obstacle);
// For an array or structure that a call is given.
Finding unreadable_argument(std::string_view call, std::string_view parameter, uint64_t address,
                            uint64_t size);
Finding ended_block(std::string_view call, uint64_t address, const tracker::Block& block);
Finding replaced_registration(const RegionUse& use, uint64_t address, const tracker::Block& block);

// After the driver has rejected a copy or set.
Verdict check_overrun(const RegionUse& use, const tracker::Blocks& blocks);
// The region should be on the device, and the driver knows no allocation there.
Finding not_device_memory(const RegionUse& use);

// After the driver has rejected a free.
Verdict check_free(std::string_view call, uint64_t address, const tracker::Tracker& tracker);

}  // namespace rollcage::rules
