#pragma once

#include <map>
#include <string>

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
  std::string path(int pid) const;

 private:
  std::string folder_;
  std::string obstacle_;
  // By pid. Once its pipe has lost its writer, the driver spins on it and can no longer end a context.
  std::map<int, support::Descriptor> triggers_;
};

}  // namespace rollcage::supervise
