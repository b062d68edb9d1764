#pragma once

#include <span>

#include "findings/finding.hpp"

namespace rollcage::recorder {

// By its path. A mere "libcu" would take in libcustom.so.
bool is_nvidia_library(std::string_view path);

// Gives native frames their function, file and line, adds the frames of inlined functions, and marks the
// user's. Debug information is read by a helper process, whose memory and faults are not the program's. If it
// fails or is slow, the frames keep their module and offset.
void add_symbols(std::span<findings::Site* const> sites);

}  // namespace rollcage::recorder
