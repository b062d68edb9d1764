#pragma once

#include <span>
#include <string>
#include <vector>

#include "inspect/context.hpp"

namespace rollcage::inspect {

struct Inspection {
  std::vector<Concern> concerns;
  std::vector<std::string> not_inspected;  // "NAME: why"
  std::string unfinished;                  // the name of a function in which a text ends
  bool past_limit = false;                 // of size or nesting; the last of `not_inspected` says which
};

// Checks the inputs of one compile. Each is known by its contents; the IR modules are taken as one program.
Inspection inspect(std::span<const Unit> units, const Context& context);

}  // namespace rollcage::inspect
