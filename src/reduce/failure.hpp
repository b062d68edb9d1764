#pragma once

#include <string>
#include <string_view>

namespace rollcage::reduce {

// How one run ended, in enough detail to tell one failure from another.
struct Failure {
  enum class Kind {
    none,
    crashed,
    rejected,  // an ordinary error
    timed_out,
    out_of_memory,
    not_run,  // `cause` says why; empty if it was cancelled
  };

  Kind kind = Kind::none;
  std::string cause;       // "SIGSEGV", "exit status 1"
  std::string site;        // of a crash: "ptxas+0x1a2b"; empty if unknown
  std::string message;     // the line of its output that says most
  bool disguised = false;  // it was known by its cure, and really ended by another signal

  // Takes the message from all that the run printed.
  void read_output(std::string_view output);

  // Whether `other` is this failure again. Positions, paths and sizes in the message may differ. So may the
  // site, if ours is unknown.
  bool matches(const Failure& other) const;

  // "crashes (SIGSEGV at ptxas+0x1a2b)".
  std::string describe() const;
};

// The site of any crash in which the allocator found its heap damaged. Where that is noticed, and by which
// check, changes with every allocation and says nothing about where the damage was done.
inline constexpr std::string_view kDamagedHeap = "a damaged heap";

}  // namespace rollcage::reduce
