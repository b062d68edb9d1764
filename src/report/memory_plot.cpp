#include <fmt/core.h>

#include <algorithm>

#include "findings/text.hpp"
#include "report/markup.hpp"
#include "support/text.hpp"

namespace rollcage::report {

std::string memory_plot(const findings::Finding& finding) {
  constexpr double kFrom = 90;
  constexpr double kTo = 984;
  constexpr double kTop = 12;
  constexpr double kBottom = 220;
  constexpr size_t kColours = 6;

  std::vector<const findings::Detail*> lines;
  for (const findings::Detail& detail : finding.details) {
    const bool fits =
        lines.empty() ? detail.history.size() > 1 : detail.history.size() == lines[0]->history.size();
    if (fits && std::ranges::max(detail.history) > 0) lines.push_back(&detail);
  }
  if (lines.empty()) return {};
  const size_t count = lines[0]->history.size();
  // Each line lies on those before it.
  std::vector<std::vector<double>> tops{std::vector<double>(count)};
  for (const findings::Detail* line : lines) {
    tops.push_back(tops.back());
    for (size_t index = 0; index < count; ++index)
      tops.back()[index] += static_cast<double>(line->history[index]);
  }
  const double most = std::ranges::max(tops.back());
  const auto point = [&](size_t index, double bytes) {
    return fmt::format("{:.1f},{:.1f} ",
                       kFrom + (kTo - kFrom) * static_cast<double>(index) / static_cast<double>(count),
                       kBottom - (kBottom - kTop) * bytes / most);
  };

  std::string svg;
  std::string legend;
  for (size_t number = 0; number < lines.size(); ++number) {
    std::string points;
    for (size_t index = 0; index < count; ++index)
      points += point(index, tops[number + 1][index]) + point(index + 1, tops[number + 1][index]);
    for (size_t index = count; index-- > 0;)
      points += point(index + 1, tops[number][index]) + point(index, tops[number][index]);
    const bool is_line = lines[number]->site.headline() != nullptr;
    const std::string name = escaped(is_line ? describe(lines[number]->site) : "other lines");
    const std::string style = is_line ? fmt::format("line{}", number % kColours) : "call";
    svg +=
        fmt::format(R"(<polygon class="{}" points="{}"><title>{}</title></polygon>)", style, points, name) +
        "\n";
    legend += fmt::format(R"(<br><i class="{}"></i>{})", style, name);
  }
  for (const double part : {0.0, 0.5, 1.0}) {
    const double y = kBottom - (kBottom - kTop) * part;
    const auto bytes = static_cast<uint64_t>(std::min(most, 1e19) * part);
    svg += fmt::format(R"(<path d="M{0} {1}H{2}" class="lane"/><text x="{3}" y="{4}" class="end">{5}</text>)",
                       kFrom, y, kTo, kFrom - 8, y + 4, support::describe_size(bytes));
  }
  svg += fmt::format(
      R"(<text x="{0}" y="{2}">{3} earlier</text><text x="{1}" y="{2}" class="end">out of memory</text>)",
      kFrom, kTo, kBottom + 18, support::describe_duration(finding.history_seconds));
  return fmt::format(
      R"(<div class="wide"><svg class="timeline" viewBox="0 0 1000 {}" role="img" aria-label="Memory over time, by line">)"
      R"({}</svg></div><p class="legend">What each line had taken from the driver, sampled at allocations.{}</p>)",
      kBottom + 26, svg, legend);
}

}  // namespace rollcage::report
