#pragma once

#include <span>
#include <string_view>

#include "findings/rule.hpp"

namespace rollcage::findings {

// The rules of one header in findings/catalogue/.
struct Subject {
  std::string_view title;
  std::span<const Rule* const> rules;
};

std::span<const Subject> catalogue();

// Null for an unknown id.
const Rule* find_rule(std::string_view id);

}  // namespace rollcage::findings
