#pragma once

#include "compile/job.hpp"

// The worker stands in for the C library's functions that read files and variables, and so learns what a
// compile depends on without knowing how any compiler searches.
namespace rollcage::compile::worker {

// Called before the compiler is loaded, since it reads variables as it loads.
void start_observing(Family family);

// Sends each dependency so far, and from now on, to the program.
void send_dependencies_to(int socket);

// Notes the libraries that have been loaded since the compiler itself.
void note_loaded_libraries();

// While one lives, its thread's calls are the compiler's.
class Observed {
 public:
  Observed();
  Observed(const Observed&) = delete;
  ~Observed();
};

}  // namespace rollcage::compile::worker
