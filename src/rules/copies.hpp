#pragma once

#include "formats/bytes.hpp"
#include "rules/check.hpp"
#include "support/host_memory.hpp"

// Copies and sets. The driver checks device memory safely, so before the call only what the CPU would touch
// is examined.
namespace rollcage::rules {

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
  enum class Space { array, host, device, unified };

  Space space = Space::array;
  Region region;

  bool may_be_on_host() const { return space == Space::host || space == Space::unified; }
};

struct Transfer {
  Side target;
  Side source;
};

// For a side that may be on the host.
Verdict check_cpu_access(std::string_view call, const Side& side, support::Access access, const World& world);
// The same with no tracker.
Verdict check_host_range(std::string_view call, const Region& region, support::Access access,
                         const Queries& queries);

// Returns whether the call's other transfers are still to be checked.
bool check_transfer(Check& check, const Transfer& transfer);
// After the driver has rejected the call.
Verdict explain_transfer(const CallFacts& call, const World& world, const Transfer& transfer);

bool is_pageable(const Side& side, const World& world);

}  // namespace rollcage::rules
