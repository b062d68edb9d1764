#pragma once

#include <string>

#include "support/file.hpp"

namespace rollcage::formats {

// One of the files that samples.cmake builds.
inline std::string sample(const std::string& name) {
  return *support::read_file(SAMPLES + name);
}

}  // namespace rollcage::formats
