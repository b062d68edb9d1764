#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollcage::formats {

// `place` is a view of the text to be edited; an empty one inserts.
struct Edit {
  std::string_view place;
  std::string replacement;
};

// The edits may come in any order. One that overlaps an earlier one is dropped.
std::string apply_edits(std::string_view text, std::vector<Edit> edits);

}  // namespace rollcage::formats
