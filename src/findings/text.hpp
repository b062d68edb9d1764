#pragma once

#include <string>
#include <string_view>

#include "findings/finding.hpp"

namespace rollcage::findings {

// "solver.py:88 in fetch", or as much of that as is known. A file under the working folder is relative.
std::string describe(const Frame& frame);

// The detail's text and, if it has one, its site.
std::string describe(const Detail& detail);

// "rollcage: error[RULE]: MESSAGE".
std::string headline(const Finding& finding);

// The block that goes to stderr, safe for a terminal. `incident` is its folder, or empty.
std::string to_text(const Finding& finding, std::string_view incident = {});

// That block as it is to be written to `descriptor`: in colour, if that is wanted there.
std::string for_stream(int descriptor, const Finding& finding, std::string_view incident = {});

}  // namespace rollcage::findings
