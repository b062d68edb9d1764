#include "formats/edits.hpp"

#include <algorithm>

namespace rollcage::formats {

std::string apply_edits(std::string_view text, std::vector<Edit> edits) {
  std::stable_sort(edits.begin(), edits.end(), [](const Edit& left, const Edit& right) {
    return left.place.data() < right.place.data();
  });
  std::string result;
  size_t copied = 0;
  for (const Edit& edit : edits) {
    const size_t start = edit.place.data() - text.data();
    if (start < copied) continue;
    result.append(text.substr(copied, start - copied)).append(edit.replacement);
    copied = start + edit.place.size();
  }
  return result.append(text.substr(copied));
}

}  // namespace rollcage::formats
