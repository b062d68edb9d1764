#pragma once

#include <string>
#include <vector>

#include "compile/job.hpp"

namespace rollcage::reduce {

// A C program that makes the job's calls, and needs only a C compiler and the library. `files` names the file
// that holds each of the job's inputs, in order; `expected` says what should happen.
std::string reproducer_source(const compile::Job& job, const std::vector<std::string>& files,
                              const std::string& expected);

}  // namespace rollcage::reduce
