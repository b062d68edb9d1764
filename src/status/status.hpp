#pragma once

#include <list>

#include "diagnose/job/verdict.hpp"
#include "support/result.hpp"

// What `rollcage status` learns from running supervisors, and how it is shown.
namespace rollcage::status {

using diagnose::job::View;

// The processes that a supervisor, a launcher or a communicator joins.
struct Launch {
  std::vector<View> views;
  std::vector<diagnose::job::Verdict> verdicts;  // they point into the views
};

struct Status {
  std::list<Launch> launches;
  std::vector<int> silent;  // supervisors that have not answered, by pid
};

// All of this user's on this host.
Status of_host();
// The job that the process supervises, is part of, or has started.
Status of_process(int pid);
// Those that store their incidents there, on any host.
Status of_folder(const std::string& folder);

// Leaves out a launch whose processes have all ended.
std::list<Launch> sort_into_launches(std::vector<View> views);

std::string to_text(const Status& status);
std::string to_json(const Status& status);

}  // namespace rollcage::status
