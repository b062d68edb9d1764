#pragma once

#include <optional>

#include "findings/finding.hpp"
#include "tracker/tracker.hpp"

// Rules read the tracker and the facts that they are given, and change nothing. This file has the lines of
// evidence that several of them give.
namespace rollcage::rules {

using findings::Finding;
using Verdict = std::optional<Finding>;

// Where it was created and, if it has, how it ended. It becomes the finding's object.
void add_history(Finding& finding, const tracker::Object& object);
void add_history(Finding& finding, const tracker::Block& block);

// A finding whose first line of evidence names a kernel.
Finding about_kernel(const findings::Rule& rule, std::string_view kernel, std::string message);

}  // namespace rollcage::rules
