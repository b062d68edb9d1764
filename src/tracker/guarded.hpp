#pragma once

#include <memory>
#include <vector>

#include "tracker/blocks.hpp"
#include "tracker/code.hpp"

// What is learned of the arrays that --guard-memory serves, as values.
namespace rollcage::tracker {

// The launches of one kernel from one site that were given an array.
struct GivenTo {
  std::shared_ptr<const KernelFacts> kernel;
  uint64_t site = 0;
  uint64_t first = 0;  // support::ticks()
  uint64_t last = 0;
  bool in_structure = false;  // whose padding may hold any old pointer
  bool captured = false;      // so that it runs unseen
};

// Bytes that were written where no array is.
struct Damage {
  enum class Place { before, after, freed };

  Place place;
  Block array;
  uint64_t first = 0;  // addresses. In a freed array they only enclose the bytes
  uint64_t last = 0;
  uint64_t count = 0;  // 0 if that is not known
  std::vector<GivenTo> launches;
  bool has_more_launches = false;
  bool was_intact = false;  // at a check that came before those launches
};

// As PyTorch lays out each of its statistics.
struct Tally {
  void add(int64_t amount) {
    current += amount;
    peak = std::max(peak, current);
    (amount > 0 ? added : removed) += std::abs(amount);
  }

  int64_t current = 0;
  int64_t peak = 0;
  int64_t added = 0;
  int64_t removed = 0;
};

// What one framework or pool holds on one device.
struct Usage {
  std::array<Tally*, 6> tallies() { return {&arrays, &requested, &aligned, &paged, &slots, &reserved}; }

  Tally arrays;
  // The bytes of the live arrays: as asked for, rounded to their alignment, and rounded to pages.
  Tally requested;
  Tally aligned;
  Tally paged;
  // These count freed arrays too.
  Tally slots;
  Tally reserved;
};

}  // namespace rollcage::tracker
