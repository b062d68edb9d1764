#include "findings/catalogue.hpp"

#include "findings/catalogue/process.hpp"

namespace rollcage::findings {

std::span<const Subject> catalogue() {
  static constexpr Subject kSubjects[] = {
      {"The process", kProcessRules},
  };
  return kSubjects;
}

const Rule* find_rule(std::string_view id) {
  for (const Subject& subject : catalogue()) {
    for (const Rule* rule : subject.rules) {
      if (rule->id == id) return rule;
    }
  }
  return nullptr;
}

}  // namespace rollcage::findings
