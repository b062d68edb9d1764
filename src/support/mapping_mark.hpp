#pragma once

#include <cstdint>
#include <optional>

#include "support/mappings.hpp"

namespace rollcage::support {

// Recognises whether page-locked memory is still the mapping that was locked, or another at the same address.
//
// Three signs are used, each where it is to be had. A file or shared memory has an inode and an offset. The
// whole pages of other memory are given the policy MPOL_LOCAL, which moves no page that exists and which a
// new mapping lacks. And locked pages stay resident, which the pages of a new mapping are not until they are
// touched.
class MappingMark {
 public:
  MappingMark() = default;
  // Call once the range is locked.
  MappingMark(uint64_t address, uint64_t size);

  // An address within the given part of the range that is certain to have been unmapped or replaced.
  std::optional<uint64_t> replaced(uint64_t address, uint64_t size) const;

  // Call when the range is unlocked.
  void remove() const;

 private:
  Mapping file_;
  uint64_t policy_start_ = 0;
  uint64_t policy_end_ = 0;
  bool resident_ = false;
};

}  // namespace rollcage::support
