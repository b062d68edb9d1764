#pragma once

#include <vector>

#include "diagnose/post_mortem.hpp"
#include "incident/incident.hpp"

namespace rollcage::supervise {

// Healthy programs send SIGKILL to workers that are slow to leave, as pytest-xdist does. Nothing tells us who
// sent it, so the post-mortem of an idle descendant is held back, and shown only if the program then fails.
class HeldDeaths {
 public:
  // Never once the kernel has killed something for memory.
  bool may_be_deliberate(const diagnose::Death& death, const recorder::Recording& recording) const;
  // Whether it had done with CUDA long before, as a worker has that is killed for being slow to leave.
  static bool had_finished(const recorder::Recording& recording);
  void hold(incident::Incident incident);
  const std::vector<incident::Incident>& incidents() const { return incidents_; }

 private:
  static uint64_t kills_for_memory();

  uint64_t kills_at_start_ = kills_for_memory();
  std::vector<incident::Incident> incidents_;
};

}  // namespace rollcage::supervise
