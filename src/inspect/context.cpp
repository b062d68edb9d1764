#include "inspect/context.hpp"

#include "support/text.hpp"

namespace rollcage::inspect {

std::string shown_size(uint64_t bytes) {
  const std::string exact = support::with_commas(bytes) + " bytes";
  return bytes < 10'000 ? exact : exact + " (" + support::describe_size(bytes) + ")";
}

}  // namespace rollcage::inspect
