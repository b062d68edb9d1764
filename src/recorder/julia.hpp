#pragma once

#include <vector>

#include "findings/finding.hpp"

namespace rollcage::recorder {

// The module of a frame that lies in no file. Its offset is its address.
inline constexpr char kGeneratedCode[] = "(generated code)";

// The source of code that Julia generated in this process, inlined functions first. Nothing in any other
// process, and in a Julia whose layout has not been tried.
std::vector<findings::Frame> julia_frames(uint64_t address);

}  // namespace rollcage::recorder
