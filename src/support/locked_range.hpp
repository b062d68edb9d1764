#pragma once

#include <cstdint>
#include <optional>

#include "support/mappings.hpp"

namespace rollcage::support {

// Recognises whether page-locked memory is still the mapping that was locked, or another at the same address.
// It only looks: the memory is the program's.
//
// A file or shared memory has an inode and an offset. And locked pages stay resident, which the pages of a
// new mapping are not until they are touched.
class LockedRange {
 public:
  LockedRange() = default;
  // Call once the range is locked.
  LockedRange(uint64_t address, uint64_t size);

  // An address within the given part of the range that is certain to have been unmapped or replaced.
  std::optional<uint64_t> replaced(uint64_t address, uint64_t size) const;

 private:
  Mapping file_;
  bool resident_ = false;
};

}  // namespace rollcage::support
