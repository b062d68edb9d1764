#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

namespace rollcage::tracker {

enum class Kind : uint8_t {
#define KIND(id, ...) id,
#include "tracker/kinds.def"
#undef KIND
};

enum KindTrait : uint8_t {
  kAlwaysSeen = 1 << 0,  // only the public API makes one; cudart and the like reach the others privately
  kCode = 1 << 1,        // NVIDIA's libraries load and unload these unseen
  kInContext = 1 << 2,   // it ends with the context that was current when it was made
  kNumber = 1 << 3,      // it is no address but its context's number for it, which the driver checks safely
};

struct KindRow {
  std::string_view name;  // "stream", "executable graph"
  Kind serves_as;
  uint8_t traits;
};

inline constexpr KindRow kKindRows[] = {
#define KIND(id, type, name, serves_as, rule, ended, orphaned, unknown, traits) \
  {name, Kind::serves_as, traits},
#include "tracker/kinds.def"
#undef KIND
};
constexpr size_t kKinds = std::size(kKindRows);

constexpr size_t index_of(Kind kind) {
  return static_cast<size_t>(kind);
}
constexpr std::string_view name(Kind kind) {
  return kKindRows[index_of(kind)].name;
}
constexpr bool has(Kind kind, KindTrait trait) {
  return (kKindRows[index_of(kind)].traits & trait) != 0;
}

// Whether the API takes an `actual` handle where it declares a `wanted` one.
constexpr bool serves_as(Kind actual, Kind wanted) {
  return actual == wanted || kKindRows[index_of(actual)].serves_as == wanted;
}

// Null is the driver's to reject, and the default streams, 1 and 2, always exist.
constexpr bool is_special(Kind kind, uint64_t handle) {
  return handle <= 2 && (handle == 0 || kind == Kind::stream);
}

}  // namespace rollcage::tracker
