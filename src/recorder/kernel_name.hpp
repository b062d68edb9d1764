#pragma once

#include <string>

#include "support/text.hpp"

namespace rollcage::recorder {

// A kernel's symbol as findings show it. Notes on a kernel are kept under this name.
inline std::string shown_kernel_name(std::string_view symbol) {
  return support::printable(support::abbreviated(support::demangled(std::string(symbol))));
}

}  // namespace rollcage::recorder
