#pragma once

#include <algorithm>
#include <set>

#include "diagnose/job/shared_folder.hpp"
#include "diagnose/job/verdict.hpp"
#include "incident/incident.hpp"
#include "settings/settings.hpp"

namespace rollcage::supervise {

// A verdict that some supervisor has reported.
struct Cause {
  std::string key;
  std::string rule;
  bool is_error = false;
  std::string incident;  // the name of its folder; empty if that is not known
  std::set<uint64_t> communicators;
  std::set<std::string> at_fault;
};

inline bool have_in_common(const std::set<uint64_t>& some, const std::set<uint64_t>& others) {
  return std::ranges::any_of(some, [&](uint64_t id) { return others.contains(id); });
}

// What a round has come to: the communicators that were judged, and the verdicts on them.
struct Outcome {
  std::set<uint64_t> judged;
  std::vector<Cause> causes;
};
std::string to_bytes(const Outcome& outcome);
Outcome outcome_from(std::string_view bytes);

// Reports each verdict once among all the supervisors of its job, and knows which still hold.
class Causes {
 public:
  explicit Causes(const settings::Settings& settings) : settings_(settings) {}

  // `folder` is null if no other supervisor can come to the same verdict.
  Cause report(const diagnose::job::Verdict& verdict, const diagnose::job::Job& job,
               const diagnose::job::SharedFolder* folder);
  void learn(const Cause& cause);
  // A warning holds only until the ranks go on.
  void forget_warnings();
  // An error holds until a process has ended some of its communicators, and carries on with a new one.
  void forget_overcome(const recorder::Reader& recording);
  // The jobs of those views, without the exchanges that have been overcome.
  std::vector<diagnose::job::Job> open_jobs(std::span<const diagnose::job::View> views) const;

  // The one that holds for any of these communicators, or null.
  const Cause* find(const std::set<uint64_t>& communicators) const;
  bool any_is_error() const { return any_is_error_; }

 private:
  const settings::Settings& settings_;
  std::vector<Cause> current_;
  std::map<std::string, Cause> reported_;  // by key
  std::set<uint64_t> overcome_;
  bool any_is_error_ = false;
};

}  // namespace rollcage::supervise
