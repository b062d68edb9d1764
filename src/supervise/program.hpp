#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "support/result.hpp"

namespace rollcage::supervise {

// Adds the auditor to LD_AUDIT, after any that are there, unless it is there already.
support::Result<> add_auditor(const std::string& program);

struct Started {
  pid_t pid = 0;
  int error = 0;  // the errno of exec, if that failed
};

// Starts the program as a shell would. `prepare` runs in the child first.
Started start_program(const std::vector<std::string>& arguments, void (*prepare)());

// Gives up every inherited descriptor but stderr, so that the program alone decides when its pipes close.
void release_inherited_descriptors();

// For a process that the supervisor has forked for itself: no signal reaches it, and it keeps no pipe open.
void become_bystander(const char* name);

sigset_t set_of(int number);

// Ends this process as `status` (from waitpid) says that the program ended, but with no core dump.
[[noreturn]] void end_like(int status);

}  // namespace rollcage::supervise
