#include "findings/catalogue.hpp"

#include "findings/catalogue/clients.hpp"
#include "findings/catalogue/compilers.hpp"
#include "findings/catalogue/handles.hpp"
#include "findings/catalogue/images.hpp"
#include "findings/catalogue/launches.hpp"
#include "findings/catalogue/library.hpp"
#include "findings/catalogue/memory.hpp"
#include "findings/catalogue/process.hpp"
#include "findings/catalogue/progress.hpp"
#include "findings/catalogue/ranks.hpp"

namespace rollcage::findings {

std::span<const Subject> catalogue() {
  static constexpr Subject kSubjects[] = {
      {"Handles and contexts", kHandleRules},
      {"Memory and copies", kMemoryRules},
      {"Launches", kLaunchRules},
      {"Images", kImageRules},
      {"Hangs and faults", kProgressRules},
      {"Ranks", kRankRules},
      {"Compilers and device code", kCompilerRules},
      {"Clients", kClientRules},
      {"The process", kProcessRules},
      {"The C++ library", kLibraryRules},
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
