#pragma once

#include <string>
#include <string_view>

namespace rollcage::support {

// What follows the last slash.
std::string_view file_name(std::string_view path);

// `path` from the working folder, with no link followed.
std::string absolute_path(std::string_view path);

// Relative if `path` is under the working folder, else unchanged.
std::string shown_path(std::string_view path);

}  // namespace rollcage::support
