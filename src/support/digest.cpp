#include "support/digest.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rollcage::support {

Digest digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string Digest::hex() const {
  return fmt::format("{:016x}{:016x}", high, low);
}

Digest Digest::then(std::string_view bytes) const {
  const Digest pair[] = {*this, digest(bytes)};
  return digest({reinterpret_cast<const char*>(pair), sizeof pair});
}

}  // namespace rollcage::support
