#include "inspect/context.hpp"

#include "support/text.hpp"

namespace rollcage::inspect {

std::string shown_name(std::string_view symbol) {
  // Demangling takes stack in proportion to the name.
  const std::string name =
      symbol.size() > 1000 ? std::string(symbol) : support::demangled(std::string(symbol));
  // Numba's tags and the parameters' types bury the name.
  return support::abbreviated(name.substr(0, std::min(name.find("[abi:"), name.find('(', 1))), 100);
}

std::string shown_size(uint64_t bytes) {
  const std::string exact = support::with_commas(bytes) + " bytes";
  return bytes < 10'000 ? exact : exact + " (" + support::describe_size(bytes) + ")";
}

}  // namespace rollcage::inspect
