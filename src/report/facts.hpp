#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

// The phrases and short tables that every form of a report has.
namespace rollcage::report {

using Rows = recorder::NamedValues;

// "2026-12-25 11:45:02.120 UTC".
std::string describe_time(double time);
// "12 times in 4 processes (ranks 0, 1, 2, 3)".
std::string describe_spread(const Group& group);
// "3 problems in 9 incidents, earliest first".
std::string describe_whole(const Report& report);

// "in scale_rows from train.py:88" for a culprit, else "at solver.py:31", or nothing.
std::string describe_place(const findings::Finding& finding);

// When and in which process each incident of the group came about, with its folder, and where it was
// noticed if that differs among them.
Rows occurrence_rows(const Group& group, bool with_hosts);
// Who met each of the consequences, and what it was.
Rows consequence_rows(const Group& group);
// Innermost first.
Rows stack_rows(const findings::Site& site);
// The compiler's calls with their options.
Rows compile_rows(const Group& group);
Rows version_rows(const Group& group);
Rows file_rows(const Group& group);

}  // namespace rollcage::report
