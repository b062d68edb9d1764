#pragma once

#include <string>

#include "compile/job.hpp"
#include "support/result.hpp"

namespace rollcage::reduce {

// Writes the files that a compile read from disk into a copy of their tree under `root`, and points the job
// at that tree, which it is to know as `known_as`. No path, however it is spelled, leads out of `root`.
// The job has been through keep_harmless.
support::Result<compile::Job> place_headers(compile::Job job, const std::string& root,
                                            const std::string& known_as);

}  // namespace rollcage::reduce
