#pragma once

#include "diagnose/job/job.hpp"

// One finding for a whole job.
namespace rollcage::diagnose::job {

// A rank that has waited for less is not taken to be stuck.
constexpr double kStuckSeconds = 1;

struct Verdict {
  findings::Finding finding;
  std::string key;                 // equal in all verdicts on one mistake, whoever comes to them
  const View* about;               // whose process the incident is of
  std::set<std::string> at_fault;  // View::identity() of those whose own findings are no consequence of it
  double waited = 0;               // by the rank that has waited longest
  bool may_grow = false;           // some members have not come to that call yet
};

// The earliest call on which the members of an exchange differ.
std::optional<Verdict> find_mismatch(const Job& job);
// Who the stuck ranks are waiting for. It is an error once one of them has ended.
std::optional<Verdict> find_missing(const Job& job);

inline std::optional<Verdict> judge(const Job& job) {
  auto mismatch = find_mismatch(job);
  return mismatch ? mismatch : find_missing(job);
}

}  // namespace rollcage::diagnose::job
