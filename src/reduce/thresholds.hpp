#pragma once

#include <string>
#include <vector>

#include "reduce/search.hpp"

namespace rollcage::reduce {

// Shortens long names and strings and lowers large numbers, wherever each occurs. Returns a phrase for each
// whose size the failure depends on, such as "a .file path over 16,000 characters". Those are left well
// above their threshold: at the very edge, an overrun may not crash on another machine.
std::vector<std::string> find_thresholds(Search& search);

// With a short name in place of each name or string that is long enough to overrun a buffer; nothing if it
// has none.
std::optional<Specimen> without_huge_values(const Specimen& specimen);

}  // namespace rollcage::reduce
