#pragma once

#include <sys/types.h>

#include <string>

namespace rollcage::reduce {

// "ptxas+0x1a2b": the innermost frame outside the C and C++ runtimes of a thread that the caller traces and
// that is stopped. kDamagedHeap if it is inside the allocator; empty if the stack cannot be read.
std::string crash_site_of(pid_t thread);

}  // namespace rollcage::reduce
