#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "settings/thresholds.hpp"
#include "support/result.hpp"

namespace rollcage::settings {

// What the user asked of a run. The supervisor merges flags, variables and rollcage.toml into the
// variables, which is how every process of the program learns them.
struct Settings {
  std::string out = "rollcage-reports";
  int error_exitcode = 0;  // 0 keeps the program's status
  bool strict = false;
  std::vector<std::string> suppress;

  double hang_after = 60;     // 0 for never
  double kernel_timeout = 0;  // 0 for none
  bool locate_faults = false;
  bool guard_memory = false;

  bool no_repair = false;
  bool force_repair = false;
  bool no_cache = false;
  std::string cache_dir;  // empty for the XDG cache folder
  uint64_t cache_size = uint64_t{1} << 30;
  double compile_timeout = 0;   // 0 for none
  uint64_t compile_memory = 0;  // 0 for most of what is free
  bool isolate_driver_jit = false;
  Thresholds limits;

  bool suppresses(std::string_view rule) const;
  bool wants_gpu_dumps() const { return kernel_timeout > 0 || locate_faults; }
};

// One setting. `--error-exitcode`, ROLLCAGE_ERROR_EXITCODE and the key `error-exitcode` are one Option.
struct Option {
  enum class Form { flag, value, path, list };

  std::string_view name;
  Form form;
  std::string_view placeholder;
  std::string_view help;
  // Takes the value as it is written in a variable; a list is separated by commas.
  support::Result<> (*apply)(Settings&, std::string_view);

  std::string variable() const;
};

std::span<const Option> options();

// An unusable variable is an error that names it. An empty one counts as unset.
support::Result<Settings> from_environment();

}  // namespace rollcage::settings
