#include <fmt/core.h>

#include "report/markup.hpp"
#include "support/text.hpp"

namespace rollcage::report {

std::string rank_chart(const findings::RankChart& chart) {
  constexpr const char* kClasses[] = {"not-made", "agreed", "held-up", "at-fault"};  // by state
  if (chart.rows.empty()) return {};
  std::string html = "<tr><th>Call</th>";
  for (size_t column = 0; column < chart.rows[0].cells.size(); ++column)
    html += fmt::format("<th>{}</th>", support::with_commas(chart.first + column));
  for (const auto& [ranks, cells] : chart.rows) {
    html += fmt::format("</tr>\n<tr><th>{}</th>", escaped(ranks));
    for (const auto& [state, text] : cells) {
      const size_t arguments = std::min(text.find('('), text.size());
      html += fmt::format(R"(<td class="{}">{}<wbr>{}</td>)", kClasses[static_cast<size_t>(state)],
                          escaped(text.substr(0, arguments)), escaped(text.substr(arguments)));
    }
  }
  return fmt::format(
      R"(<div class="wide"><table class="ranks">{}</tr></table></div><p class="legend">NCCL's calls in order.)"
      R"(<i class="agreed"></i>made by all<i class="held-up"></i>made, and held up<i class="at-fault"></i>)"
      R"(missing or different</p>)",
      html);
}

}  // namespace rollcage::report
