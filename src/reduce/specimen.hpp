#pragma once

#include <string>
#include <vector>

#include "reduce/passes/pass.hpp"
#include "support/digest.hpp"

namespace rollcage::reduce {

// An input or header, the name given to one, or an option.
struct Part {
  Language language = Language::source;
  std::string text;
  bool optional = false;  // may be left out whole
  bool present = true;
};

// What is being reduced. Parts keep their places, so that an oracle can tell which is which.
using Specimen = std::vector<Part>;

support::Digest fingerprint(const Specimen& specimen);

// Of the inputs that are present; lines are those of text.
struct Extent {
  size_t lines = 0;
  size_t bytes = 0;

  std::string text() const;  // "9 lines, 310 bytes"
};
Extent extent_of(const Specimen& specimen);

}  // namespace rollcage::reduce
