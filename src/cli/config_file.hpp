#pragma once

#include <map>
#include <string>

#include "support/result.hpp"

namespace rollcage::cli {

// The options in the nearest rollcage.toml, in the working folder or above it: by name, each as its variable
// would hold it. An error names the file and line.
support::Result<std::map<std::string, std::string>> read_config_file();

}  // namespace rollcage::cli
