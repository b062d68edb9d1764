#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "findings/finding.hpp"

namespace rollcage::incident {

// A finding that a process leaves to the supervisor, which has the time to read debug information and
// outlives it. Its sites are still ids.
struct Delegation {
  enum class Step {
    hold,              // until one of the others comes; it is published if the process ends first
    hold_for_failure,  // the same, but only if the process fails, and has not gone on with its launches
    publish,           // in place of the one that is held
    withdraw,
  };

  // What the supervisor needs to add a GPU core dump to a fault.
  struct Fault {
    int thread = 0;  // that met it
    int dump = 0;    // the number under which it was claimed
    // As in diagnose::Listing.
    size_t listed = 0;
    std::vector<std::string> kernels;
    std::vector<uint64_t> healthy_contexts;
  };

  Step step = Step::publish;
  uint64_t key = 0;   // among those of its process
  uint64_t made = 0;  // support::ticks()
  findings::Finding finding;
  std::optional<Fault> fault;
  std::string out;   // as that process has it
  std::string test;  // as in Process
};

std::string to_bytes(const Delegation& delegation);
std::optional<Delegation> delegation_from(std::string_view bytes);

}  // namespace rollcage::incident
