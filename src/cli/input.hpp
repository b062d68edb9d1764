#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/result.hpp"

namespace rollcage::cli {

// A file that the user gave, which may be a pipe or a device with no end; "-" is standard input. `limit` is
// given its first bytes, and says how large it may be. An error names the file.
support::Result<std::string> read_input(const std::string& path, uint64_t (*limit)(std::string_view start));

}  // namespace rollcage::cli
