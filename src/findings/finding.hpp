#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "findings/rule.hpp"

namespace rollcage::findings {

struct Frame {
  std::string function;
  std::string file;
  int line = 0;
  std::string module;   // native frames: the binary
  uint64_t offset = 0;  // and the address in it, as addr2line takes it
  bool user = false;    // the user's own code, as against a framework's or the system's
};

// Where a call was made. Rules know only `id`, the recorder's cheap name for a call site; the frames,
// innermost first, are filled in when a finding is published.
struct Site {
  uint64_t id = 0;
  std::vector<Frame> python;
  std::vector<Frame> native;

  // The one frame to show: the innermost of the user's own, Python before native. Null if there are none.
  const Frame* headline() const;
};

// One labelled line of evidence. With a site it reads "TEXT at solver.py:31 in setup".
struct Detail {
  std::string label;  // at most 10 characters
  std::string text;   // may have several lines
  Site site;
};

struct Finding {
  Finding() = default;
  Finding(const Rule& entry, std::string text);

  Finding& add(std::string label, std::string text, uint64_t site = 0);

  std::string rule;
  Severity severity = Severity::error;
  std::string message;
  Site at;
  std::vector<Detail> details;
  std::string outcome;  // what became of the call
  std::string help;
  // Tells apart findings of one rule at one site that are not repeats, such as two compiles' faults.
  std::string subject;
  // The handle or address that the finding is about, by which its life can be picked out of the calls.
  uint64_t object = 0;
};

}  // namespace rollcage::findings
