#pragma once

#include <cstdint>
#include <string_view>

#include "support/result.hpp"

namespace rollcage::settings {

// 1, true, yes or on; 0, false, no or off; in any letter case.
support::Result<bool> parse_switch(std::string_view text);
support::Result<int> parse_exit_code(std::string_view text);
// A decimal number of seconds, 0 or more.
support::Result<double> parse_seconds(std::string_view text);
// Bytes, or a number and K, M, G or T (powers of 1024), with "B" or "iB" if wished.
support::Result<uint64_t> parse_size(std::string_view text);

}  // namespace rollcage::settings
