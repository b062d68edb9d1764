#pragma once

#include <map>
#include <string>

#include "incident/delegation.hpp"
#include "incident/incident.hpp"
#include "settings/settings.hpp"
#include "support/file.hpp"

namespace rollcage::supervise {

// Arms the driver's core dumps for the program, through its environment, if the settings need them.
// They are never armed otherwise, and a user's own dump variables are left alone.
class GpuDumps {
 public:
  explicit GpuDumps(const settings::Settings& settings);
  GpuDumps(const GpuDumps&) = delete;
  ~GpuDumps();

  // Has the driver dump that process's kernels, which ends them. An error says why that cannot be had.
  support::Result<> trigger(int pid);
  // The dump of that device, else the one that the process has not claimed.
  support::Result<std::string> path(int pid, int device = -1) const;

 private:
  std::string folder_;
  std::string obstacle_;
  // By pid. Once its pipe has lost its writer, the driver spins on it and can no longer end a context.
  std::map<int, support::Descriptor> triggers_;
};

// Adds what the dump at `path` shows to a finding, as diagnose::add_dump does, and moves the dump into the
// files that it returns.
std::vector<incident::File> take_dump(findings::Finding& finding, const incident::Delegation::Fault& fault,
                                      const recorder::Recording& recording,
                                      const support::Result<std::string>& path);

}  // namespace rollcage::supervise
