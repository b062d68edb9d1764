#pragma once

#include <string>
#include <vector>

#include "settings/settings.hpp"

namespace rollcage::supervise {

// Runs the program under guard to its end, and returns the status, as from waitpid, that this process should
// end with. The settings must be in the environment already. A program that cannot be started gives 126 or
// 127.
int supervise(const std::vector<std::string>& arguments, const settings::Settings& settings);

}  // namespace rollcage::supervise
