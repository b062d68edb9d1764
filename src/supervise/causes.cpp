#include "supervise/causes.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "incident/writer.hpp"
#include "support/file.hpp"
#include "support/path.hpp"

namespace rollcage::supervise {
namespace {

incident::Incident incident_of(const diagnose::job::Verdict& verdict) {
  const diagnose::job::View& view = *verdict.about;
  incident::Incident incident{verdict.finding, incident::seconds_since_1970()};
  incident.process = {view.pid, view.host, view.program, view.rank};
  incident.versions = {{"rollcage", ROLLCAGE_VERSION}};
  incident.is_of_job = true;
  return incident;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cause, key, rule, is_error, incident, communicators, at_fault)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, judged, causes)

std::string to_bytes(const Outcome& outcome) {
  return nlohmann::json(outcome).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Outcome outcome_from(std::string_view bytes) try {
  return nlohmann::json::parse(bytes).get<Outcome>();
} catch (const nlohmann::json::exception&) {
  return {};
}

Cause Causes::report(const diagnose::job::Verdict& verdict, const diagnose::job::Job& job,
                     const diagnose::job::SharedFolder* folder) {
  const findings::Finding& finding = verdict.finding;
  const bool is_error = finding.severity == findings::Severity::error;
  const auto [known, is_new] = reported_.try_emplace(
      verdict.key, Cause{verdict.key, finding.rule, false, "", job.communicators, verdict.at_fault});
  Cause& cause = known->second;
  const bool is_first = is_new && (!folder || folder->claim(cause.key));
  const bool is_first_error = is_error && !cause.is_error && (!folder || folder->claim(cause.key + "-error"));
  cause.is_error |= is_error;
  if (is_first) {
    cause.incident = support::file_name(incident::publish(incident_of(verdict), settings_.out));
    if (folder) folder->settle_claim(cause.key, cause.incident);
  } else if (folder && cause.incident.empty()) {
    cause.incident = support::file_name(folder->claimed(cause.key));
  }
  if (!is_first && is_first_error) {
    if (!cause.incident.empty())
      (void)incident::make_error(settings_.out + "/" + cause.incident, finding.outcome);
    support::notice(fmt::format("{} is now an error: {}", finding.rule, finding.outcome));
  }
  Cause result = cause;
  learn(result);
  return result;
}

void Causes::learn(const Cause& cause) {
  any_is_error_ |= cause.is_error;
  reported_[cause.key] = cause;
  std::erase_if(current_, [&](const Cause& known) { return known.key == cause.key; });
  current_.insert(current_.begin(), cause);
}

void Causes::forget_warnings() {
  std::erase_if(current_, [](const Cause& cause) { return !cause.is_error; });
}

void Causes::forget_overcome(const recorder::Reader& recording) {
  if (current_.empty()) return;
  const auto communicators = recording.communicators();
  std::erase_if(current_, [&](const Cause& cause) {
    if (!cause.is_error || communicators.empty() || cause.communicators.contains(communicators.back().id))
      return false;
    bool any_has_ended = false;
    for (const recorder::CommunicatorRecord& communicator : communicators) {
      if (communicator.ended == 0 || !cause.communicators.contains(communicator.id)) continue;
      overcome_.insert(communicator.id);
      any_has_ended = true;
    }
    return any_has_ended;
  });
}

std::vector<diagnose::job::Job> Causes::open_jobs(std::span<const diagnose::job::View> views) const {
  std::vector<diagnose::job::Job> jobs = find_jobs(views);
  for (diagnose::job::Job& job : jobs)
    std::erase_if(job.exchanges,
                  [&](const auto& exchange) { return overcome_.contains(exchange.communicator); });
  return jobs;
}

const Cause* Causes::find(const std::set<uint64_t>& communicators) const {
  const auto found = std::ranges::find_if(
      current_, [&](const Cause& cause) { return have_in_common(communicators, cause.communicators); });
  return found == current_.end() ? nullptr : &*found;
}

}  // namespace rollcage::supervise
