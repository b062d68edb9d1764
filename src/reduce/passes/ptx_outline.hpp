#pragma once

#include <string_view>
#include <vector>

namespace rollcage::reduce {

// One thing at the top level of a PTX module, whole, as it must be to be removed. Views are of the text.
struct PtxItem {
  enum class Kind { header, file, section, function, other };

  Kind kind = Kind::other;
  std::string_view text;
  std::string_view name;                          // of a function or variable; a file's number
  std::vector<std::string_view> parameter_lists;  // with their brackets; a function's results come first
  std::vector<std::string_view> statements;       // of a body, with inner braces; a section's lines
};

std::vector<PtxItem> outline_ptx(std::string_view text);

// The name that a declaration or label introduces; empty for any other statement.
std::string_view declared_ptx_name(std::string_view statement);

bool is_ptx_name(std::string_view token);

}  // namespace rollcage::reduce
