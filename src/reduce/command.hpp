#pragma once

#include <string>
#include <vector>

#include "reduce/oracle.hpp"

namespace rollcage::reduce {

// Runs `command` in the working folder on a specimen of one part, with each "{}" replaced by the path of a
// temporary copy that is named like `file`. The command and its children are traced, where the system allows
// it, to see where they crash. None of them outlives its run.
Oracle command_oracle(std::vector<std::string> command, const std::string& file);

}  // namespace rollcage::reduce
