#pragma once

#include <cstdint>
#include <string_view>

#include "support/result.hpp"

// How much of an input is read; docs/inputs.md has the table. A command refuses what is past a limit, and a
// guarded program passes it on uninspected.
namespace rollcage::formats {

inline constexpr uint64_t kLargestText = uint64_t{256} << 20;
inline constexpr uint64_t kLargestImage = uint64_t{4} << 30;
// Of braces in PTX, and of all brackets in NVVM IR.
inline constexpr int kDeepestNesting = 200;

// For an input that starts with these bytes, of which the first 20 decide.
uint64_t size_limit(std::string_view start);

// For all the code in a fatbin of this size. The ratio keeps the work in proportion to the input.
uint64_t unpacking_limit(uint64_t fatbin_size);

// "it is larger than the limit of 256 MiB".
support::Error too_large(uint64_t limit);

// An error names the limit that device code or source text is past.
support::Result<> check_limits(std::string_view bytes);

}  // namespace rollcage::formats
