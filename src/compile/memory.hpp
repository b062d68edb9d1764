#pragma once

#include <sys/types.h>

#include <cstdint>

namespace rollcage::compile {

// What a process holds apart from the files that it has mapped; 0 if that cannot be read.
uint64_t private_memory(pid_t process);

// What the machine has to spare, or this process's control group if that has less.
uint64_t free_memory();

}  // namespace rollcage::compile
