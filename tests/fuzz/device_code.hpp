#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollcage::fuzz {

// Runs every check and repair, with thresholds that a small input can pass. Returns the rules that were
// found.
std::vector<std::string> check_and_repair(std::string_view bytes);

}  // namespace rollcage::fuzz
