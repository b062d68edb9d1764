#include "support/path.hpp"

#include <filesystem>

namespace rollcage::support {
namespace {

// Ends in a slash, or is empty if the folder is gone.
std::string working_folder() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored) / "";
}

}  // namespace

std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string absolute_path(std::string_view path) {
  while (path.starts_with("./") && !path.starts_with(".//")) path.remove_prefix(2);
  return path.starts_with('/') ? std::string(path) : working_folder().append(path);
}

std::string shown_path(std::string_view path) {
  const std::string folder = working_folder();
  if (folder != "/" && path.starts_with(folder)) path.remove_prefix(folder.size());
  return std::string(path);
}

}  // namespace rollcage::support
