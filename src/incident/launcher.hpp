#pragma once

#include <cstdlib>
#include <functional>
#include <optional>
#include <string>

namespace rollcage::incident {

// The rank that torchrun, mpirun or srun gave this process, or the one that it descends from.
using Variables = std::function<const char*(const std::string& name)>;
inline const char* own_variable(const std::string& name) {
  return std::getenv(name.c_str());
}

std::optional<int> launcher_rank(const Variables& variables = own_variable);
// How many ranks it has started; 0 if that is not known.
int launcher_size(const Variables& variables);
// The same in all ranks of one launch, and in no other that is running. Empty if it is not known.
std::string launcher_job(const Variables& variables);

}  // namespace rollcage::incident
