#pragma once

#include <optional>

namespace rollcage::incident {

// The rank that torchrun, mpirun or srun gave this process, or the one that it descends from.
std::optional<int> launcher_rank();

}  // namespace rollcage::incident
