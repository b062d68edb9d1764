#pragma once

#include <string>
#include <vector>

#include "support/file.hpp"

namespace rollcage::support {

// The path of one of Rollcage's own libraries or helpers, in lib/rollcage of the tree that this code runs from.
std::string private_file(std::string_view name);

// A null-terminated array for exec. It points into `strings`.
std::vector<char*> exec_array(const std::vector<std::string>& strings);

// Starts a helper that the calling program cannot notice: it is nobody's child here, so it raises no SIGCHLD
// and no wait() reaps it, and it has its own session, so Ctrl-C passes it by. Its stdin and stdout are the
// other end of the returned socket, its stderr is /dev/null, and it inherits no other descriptor.
// It runs unguarded and without LD_PRELOAD, and should exit when the socket closes.
Result<Descriptor> start_helper(const std::vector<std::string>& arguments);

// "SIGSEGV".
std::string signal_name(int number);

}  // namespace rollcage::support
