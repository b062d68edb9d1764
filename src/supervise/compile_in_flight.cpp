#include "supervise/compile_in_flight.hpp"

#include "compile/in_flight.hpp"
#include "compile/job_files.hpp"

namespace rollcage::supervise {

void add_compile_in_flight(incident::Incident& incident, const settings::Settings& settings) {
  const auto job = compile::InFlight::left_by(compile::Cache(settings), incident.process.pid);
  if (!job) return;
  incident.finding.add("compiling",
                       "the driver's JIT was at work; its PTX is in the incident, and will be compiled in a "
                       "worker from now on");
  for (auto& [name, bytes] : compile::job_files(*job))
    incident.files.push_back({std::move(name), std::move(bytes)});
}

}  // namespace rollcage::supervise
