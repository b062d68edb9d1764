#pragma once

#include <string>

#include "compile/job.hpp"
#include "support/result.hpp"

namespace rollcage::reduce {

// A compiler of the recorded family on this machine: `library` if that is not empty, else one of the recorded
// release if there is one, else the first that is found. The recorded path is never looked at.
support::Result<compile::Compiler> find_compiler(const compile::Compiler& recorded,
                                                 const std::string& library);

// "libnvrtc.so".
std::string library_name(compile::Family family);

}  // namespace rollcage::reduce
