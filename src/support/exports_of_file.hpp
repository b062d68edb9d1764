#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace rollcage::support {

// Those of the names that a program or a library exports, each as an offset from the start of its first
// mapping.
std::map<std::string_view, uint64_t> exports_of_file(const std::string& path,
                                                     const std::vector<std::string_view>& names);

}  // namespace rollcage::support
