#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "compile/cache.hpp"
#include "compile/job.hpp"
#include "support/file.hpp"

namespace rollcage::compile {

// A job that is about to run in the program's own process, kept on disk until it is over. If the process dies
// instead, the file is the evidence, and tells later runs to isolate the same input.
class InFlight {
 public:
  // Does nothing if the file cannot be written.
  InFlight(const Cache& cache, const support::Digest& input, const Job& job);
  InFlight(const InFlight&) = delete;
  ~InFlight();

  static bool killed_a_process(const Cache& cache, const support::Digest& input);
  // For an input that has since been seen to do no harm, as after Ctrl-C.
  static void forget_crash(const Cache& cache, const support::Digest& input);
  // What process `pid` was compiling when it died. This also clears away files that are a month old.
  static std::optional<Job> left_by(const Cache& cache, pid_t pid);

 private:
  std::string path_;
  support::Descriptor file_;
};

}  // namespace rollcage::compile
