#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rollcage::support {

// 128 bits of XXH3: the same on every machine and safe from accidents, though not from an adversary.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  bool operator==(const Digest&) const = default;
  std::string hex() const;
  // The digest of this one followed by `bytes`.
  Digest then(std::string_view bytes) const;
};

Digest digest(std::string_view bytes);

}  // namespace rollcage::support
