#pragma once

#include <map>
#include <vector>

#include "findings/finding.hpp"

namespace rollcage::recorder {

// Where each Python thread of another process is now, by the thread's id, innermost frame first. The process
// is neither stopped nor asked, so a thread that is running may give a part of its stack. Empty unless it
// runs a CPython that we know, and we may read its memory.
std::map<int, std::vector<findings::Frame>> python_stacks_of(int pid);

}  // namespace rollcage::recorder
