#include "reduce/specimen.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace rollcage::reduce {

support::Digest fingerprint(const Specimen& specimen) {
  support::Digest whole;
  for (const Part& part : specimen) whole = part.present ? whole.then("+").then(part.text) : whole.then("-");
  return whole;
}

std::string Extent::text() const {
  return fmt::format("{} line{}, {}", support::with_commas(lines), lines == 1 ? "" : "s",
                     support::describe_size(bytes));
}

Extent extent_of(const Specimen& specimen) {
  Extent extent;
  for (const Part& part : specimen) {
    if (!part.present || part.language == Language::option || part.language == Language::file_name) continue;
    extent.bytes += part.text.size();
    if (part.language != Language::binary && !part.text.empty())
      extent.lines += std::ranges::count(part.text, '\n') + !part.text.ends_with('\n');
  }
  return extent;
}

}  // namespace rollcage::reduce
