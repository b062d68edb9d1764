#pragma once

#include <string>
#include <vector>

#include "compile/job.hpp"

namespace rollcage::reduce {

// Takes out of a stranger's job every option and call that is not known to be harmless, and returns them.
// What remains names no file to write and no program to run. Each option becomes one word; those that name
// headers become "-I=FOLDER" and "-include=FILE", for place_headers to confine.
std::vector<std::string> keep_harmless(compile::Job& job);

}  // namespace rollcage::reduce
