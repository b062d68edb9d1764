#pragma once

#include <string>
#include <string_view>

#include "report/history.hpp"

namespace rollcage::report {

// Safe as the text of an element or as a quoted attribute, and on a terminal too.
std::string escaped(std::string_view text);

// The calls as SVG: a lane for each thread and stream, and the object's life above them.
std::string timeline_svg(const History& history);

// The details that have a history, stacked, with a legend. Empty if none has.
std::string memory_plot(const findings::Finding& finding);

// A row for each rank, or for ranks that are alike, and a column for each call. Empty if it has none.
std::string rank_chart(const findings::RankChart& chart);

extern const std::string_view kStyleSheet;

}  // namespace rollcage::report
