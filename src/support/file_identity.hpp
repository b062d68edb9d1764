#pragma once

#include <cstdint>

namespace rollcage::support {

// Tells one file from another, whatever their names. All zeros for none.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;

  bool operator==(const FileIdentity&) const = default;
};

}  // namespace rollcage::support
