#pragma once

#include <optional>

#include "compile/job.hpp"
#include "intercept/loader/exports.hpp"

namespace rollcage::intercept {

// What a worker must load to have the very library that the program did. Nothing, and a notice the first
// time, if that file is out of reach or has been replaced.
std::optional<compile::Compiler> compiler_of(const LoadedLibrary& library);

}  // namespace rollcage::intercept
