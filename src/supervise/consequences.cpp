#include "supervise/consequences.hpp"

#include "findings/catalogue/process.hpp"
#include "findings/catalogue/progress.hpp"
#include "incident/writer.hpp"
#include "support/path.hpp"

namespace rollcage::supervise {
namespace {

bool can_follow_from_verdict(const findings::Finding& finding) {
  if (finding.rule == findings::kDeviceFault.id)
    return finding.culprit && finding.culprit->kernel.find("nccl") != std::string::npos;
  return finding.rule == findings::kWaitStuck.id || finding.rule == findings::kKernelTimeout.id ||
         finding.rule == findings::kProcessDied.id;
}

}  // namespace

const Cause* Consequences::cause_for(int pid, const std::set<uint64_t>& communicators) const {
  const Cause* cause = job_.causes().find(communicators);
  return cause && !cause->at_fault.contains(job_.views().identity_of(pid)) ? cause : nullptr;
}

std::string Consequences::settle(incident::Incident& incident, const std::set<uint64_t>& communicators,
                                 const std::string& out) {
  const findings::Finding& finding = incident.finding;
  const int pid = incident.process.pid;
  const bool is_wait = finding.rule == findings::kWaitStuck.id;
  const Cause* cause = can_follow_from_verdict(finding) ? cause_for(pid, communicators) : nullptr;
  // A slow rank does nothing to one that is not waiting.
  if (cause && (cause->is_error || is_wait || job_.views().was_waiting(pid))) {
    if (is_wait) return {};  // the verdict says who waits, and where
    incident.cause = cause->incident;
  } else if (finding.rule == findings::kProcessDied.id && finding.severity == findings::Severity::warning &&
             stuck_at_stop_.contains(pid)) {
    incident.cause = stuck_at_stop_[pid];
  }
  job_.views().note_finding(pid, finding);
  std::string folder = incident::publish(incident, out);
  if (is_wait && is_stopping()) stuck_at_stop_[pid] = support::file_name(folder);
  return folder;
}

std::string Consequences::publish(incident::Incident& incident, const recorder::Recording& recording,
                                  const std::string& out) {
  return settle(incident, JobWatch::communicators_of(recording), out);
}

void Consequences::offer(incident::Incident incident, const recorder::Recording& recording,
                         const std::string& out) {
  std::set<uint64_t> communicators = JobWatch::communicators_of(recording);
  if (communicators.empty() || !job_.views().was_waiting(incident.process.pid)) {
    settle(incident, communicators, out);
  } else {
    offered_.push_back({std::move(incident), std::move(communicators), out});
  }
}

bool Consequences::should_wait() const {
  constexpr double kSecondsBeforeKill = 0.7;  // mpirun gives one
  return job_.is_deciding() &&
         (!job_.is_stopping() || support::seconds_since(*stopped_at_) < kSecondsBeforeKill);
}

void Consequences::release() {
  for (auto& [incident, communicators, out] : std::exchange(offered_, {}))
    settle(incident, communicators, out);
}

}  // namespace rollcage::supervise
