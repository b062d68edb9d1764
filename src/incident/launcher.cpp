#include "incident/launcher.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

namespace rollcage::incident {

std::optional<int> launcher_rank() {
  struct Convention {
    const char* rank;
    const char* witness;  // RANK could be anybody's, and a batch script has a SLURM_PROCID too
  };
  // Innermost first: srun starts mpirun or torchrun, and not the other way round.
  constexpr Convention kConventions[] = {{"RANK", "WORLD_SIZE"},  {"OMPI_COMM_WORLD_RANK"},
                                         {"MV2_COMM_WORLD_RANK"}, {"PMI_RANK"},
                                         {"PMIX_RANK"},           {"SLURM_PROCID", "SLURM_STEP_ID"}};
  for (const auto& [variable, witness] : kConventions) {
    const char* text = std::getenv(variable);
    if (!text || (witness && !std::getenv(witness))) continue;
    int rank = -1;
    const auto [end, error] = std::from_chars(text, text + std::strlen(text), rank);
    if (error == std::errc() && *end == '\0' && rank >= 0) return rank;
  }
  return std::nullopt;
}

}  // namespace rollcage::incident
