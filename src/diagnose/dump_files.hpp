#pragma once

#include <string>

// Where the driver puts GPU core dumps when the supervisor has armed them.
namespace rollcage::diagnose {

// Holds the supervisor's private folder for them. It is unset when they are not armed by us.
constexpr char kDumpFolderVariable[] = "ROLLCAGE_DUMPS";

// `pid` is the process's own id, or the driver's "%p" for it.
inline std::string dump_path(const std::string& folder, const std::string& pid) {
  return folder + "/dump." + pid;
}

// The driver has one name for all of a process's dumps. Each is moved here once its device is known.
inline std::string claimed_dump_path(const std::string& folder, const std::string& pid, int number) {
  return dump_path(folder, pid) + "." + std::to_string(number);
}

// One byte written here has the driver dump that process's kernels.
inline std::string trigger_path(const std::string& folder, const std::string& pid) {
  return folder + "/trigger." + pid;
}

// The dump's name in an incident.
constexpr char kDumpFileName[] = "gpu.core";

}  // namespace rollcage::diagnose
