#pragma once

#include <cstdint>

#include "support/mappings.hpp"

// Whether memory of this process can be touched, found out with no signal handler.
namespace rollcage::support {

constexpr uint64_t kPageSize = 4096;

enum class Access { read, write };

// How far an access would get.
struct Reach {
  enum class Obstacle { none, unmapped, no_access, read_only, end_of_file };

  uint64_t bytes = 0;
  Obstacle obstacle = Obstacle::none;
  bool in_file = false;  // part of it is known to map a file or a device

  bool whole() const { return obstacle == Obstacle::none; }
};

// An obstacle that is returned is certain. One may be missed before Linux 6.11: see reach_by_sampling.
Reach reach(uint64_t address, uint64_t size, Access access);

// For older kernels. Every hole is found, but protection is tried at only 64 pages spread over the range.
Reach reach_by_sampling(uint64_t address, uint64_t size, Access access);

// True only if the range can be read and lies in one or two pages. It costs less than `reach`, above all
// among threads, but has the kernel read a word of the range.
bool is_short_and_readable(uint64_t address, uint64_t size);

// Cuts a reach from `address` short where a mapped file ends, past which an access raises SIGBUS. This pages
// in the last byte that it has of each file.
Reach within_files(uint64_t address, Reach mapped);

inline bool readable(const void* address, uint64_t size) {
  return reach(reinterpret_cast<uint64_t>(address), size, Access::read).whole();
}

}  // namespace rollcage::support
