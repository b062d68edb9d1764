#pragma once

#include <string>
#include <vector>

#include "doctor/survey.hpp"
#include "findings/rule.hpp"

namespace rollcage::doctor {

struct Defect {
  const findings::Rule* rule;
  std::vector<std::string> affected;
};

// The parts that do not go together, a sentence each.
std::vector<std::string> mismatches(const Survey& survey);

// The defects that Rollcage repairs and that these parts have.
std::vector<Defect> known_defects(const Survey& survey);

}  // namespace rollcage::doctor
