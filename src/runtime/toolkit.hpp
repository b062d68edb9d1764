#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "compile/job.hpp"

namespace rollcage::runtime::detail {

// Finds the parts of a CUDA toolkit, each when it is first needed.
class Toolkit {
 public:
  // With an empty root: in $CUDA_HOME, $CUDA_PATH, the loader's path, and /usr/local/cuda.
  explicit Toolkit(std::string_view root);

  // Throws `cuda-unavailable`.
  const compile::Compiler& compiler(compile::Family family);

  // Those that there are, of the toolkit that a compiler's library belongs to.
  static std::vector<std::string> include_folders(const compile::Compiler& compiler);
  static std::optional<std::string> libdevice(const compile::Compiler& compiler);

 private:
  std::string find(compile::Family family) const;

  std::vector<std::string> roots_;  // an empty one stands for the loader's path
  std::mutex mutex_;
  std::array<std::optional<compile::Compiler>, 3> compilers_;
};

}  // namespace rollcage::runtime::detail
