#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compile/job.hpp"
#include "support/result.hpp"

// A job as files in an incident's folder: job.json, and each input byte for byte in a file of its own.
namespace rollcage::compile {

// Names and contents.
std::vector<std::pair<std::string, std::string>> job_files(const Job& job);

// Reads nothing outside `folder`. The job is well formed, but its path and options are as untrusted as the
// folder is.
support::Result<Job> load_job(const std::string& folder);

}  // namespace rollcage::compile
