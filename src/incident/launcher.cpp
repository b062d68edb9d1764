#include "incident/launcher.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

namespace rollcage::incident {

std::optional<int> launcher_rank(const Variables& variables) {
  struct Convention {
    const char* rank;
    const char* witness;  // RANK could be anybody's, and a batch script has a SLURM_PROCID too
  };
  // Innermost first: srun starts mpirun or torchrun, and not the other way round.
  constexpr Convention kConventions[] = {{"RANK", "WORLD_SIZE"},  {"OMPI_COMM_WORLD_RANK"},
                                         {"MV2_COMM_WORLD_RANK"}, {"PMI_RANK"},
                                         {"PMIX_RANK"},           {"SLURM_PROCID", "SLURM_STEP_ID"}};
  for (const auto& [variable, witness] : kConventions) {
    const char* text = variables(variable);
    if (!text || (witness && !variables(witness))) continue;
    int rank = -1;
    const auto [end, error] = std::from_chars(text, text + std::strlen(text), rank);
    if (error == std::errc() && *end == '\0' && rank >= 0) return rank;
  }
  return std::nullopt;
}

int launcher_size(const Variables& variables) {
  for (const char* name :
       {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* text = variables(name)) return std::atoi(text);
  }
  return 0;
}

std::string launcher_job(const Variables& variables) {
  const std::vector<std::vector<std::string>> conventions{
      {"MASTER_PORT", "MASTER_ADDR", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"},
      {"PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri"},
      {"SLURM_STEP_ID", "SLURM_JOB_ID"}};
  for (const auto& names : conventions) {
    if (!variables(names[0])) continue;
    std::string job;
    for (const std::string& name : names) job += variables(name) ? name + "=" + variables(name) + " " : "";
    return job;
  }
  return {};
}

}  // namespace rollcage::incident
