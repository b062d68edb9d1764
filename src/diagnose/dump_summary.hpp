#pragma once

#include "findings/finding.hpp"
#include "support/result.hpp"

namespace rollcage::diagnose {

struct DumpSummary {
  std::vector<std::string> kernels;  // their symbols
  std::vector<findings::Detail> details;
};

enum class DumpQuestion { fault, warps };

// The dump is read by a helper process, since it can be large and its debug information is anyone's.
// An error says why it shows nothing.
support::Result<DumpSummary> summarize_dump(const std::string& path, DumpQuestion question);

}  // namespace rollcage::diagnose
