#include "diagnose/job/phrases.hpp"

#include <fmt/core.h>

#include <map>

#include "support/text.hpp"

namespace rollcage::diagnose::job {

std::string describe_ranks(std::vector<int> ranks) {
  constexpr size_t kRunsShown = 8;
  const size_t unknown = std::erase(ranks, -1);
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  if (ranks.empty()) return unknown == 1 ? "a rank" : fmt::format("{} ranks", support::with_commas(unknown));
  std::vector<std::string> runs;
  auto first = ranks.begin();
  while (first != ranks.end() && runs.size() < kRunsShown) {
    auto last = std::adjacent_find(first, ranks.end(), [](int rank, int next) { return next - 1 != rank; });
    if (last == ranks.end()) --last;
    runs.push_back(first == last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = last + 1;
  }
  const size_t more = unknown + (ranks.end() - first);
  return fmt::format("rank{} {}{}", ranks.size() + unknown == 1 ? "" : "s", support::join(runs, ", "),
                     more ? fmt::format(" and {} more", support::with_commas(more)) : "");
}

std::vector<int> ranks_of(std::span<const Member* const> members) {
  std::vector<int> ranks(members.size());
  std::ranges::transform(members, ranks.begin(), &Member::rank);
  return ranks;
}

std::string describe(const Call& call) {
  std::vector<std::string> parts;
  if (!call.type.empty()) {
    parts.push_back(fmt::format("{} x {}", support::with_commas(call.count), call.type));
  } else if (call.count != 0) {
    parts.push_back(fmt::format("{} ranks", support::with_commas(call.count)));
  }
  if (!call.reduction.empty()) parts.push_back(call.reduction);
  if (call.root >= 0) parts.push_back(fmt::format("root {}", call.root));
  return fmt::format("{}({}){}", call.name, support::join(parts, ", "),
                     call.in_graph ? " in a graph, captured" : "");
}

std::string describe(const Exchange& exchange, uint64_t number) {
  if (exchange.is_transfer()) {
    return fmt::format("transfer {} from {} to {}", support::with_commas(number + 1),
                       describe_ranks({exchange.members[0].rank}),
                       describe_ranks({exchange.members[1].rank}));
  }
  return fmt::format("{} of a communicator of {}",
                     number == 0 ? "the making" : "collective " + support::with_commas(number),
                     support::with_commas(exchange.members.size()));
}

std::string key_of(const Exchange& exchange) {
  const auto first = std::ranges::find_if(exchange.members, &Member::channel);
  const std::string who = first == exchange.members.end() ? "" : first->view->identity();
  return fmt::format("{:x}-{}-{}-{:x}", exchange.communicator, exchange.from + 1, exchange.to + 1,
                     std::hash<std::string>()(who));
}

std::string line_key(const Site& site) {
  const findings::Frame* frame = site.headline();
  return frame ? fmt::format("{}:{}:{}", frame->file, frame->line, frame->file.empty() ? frame->offset : 0)
               : "";
}

findings::RankChart chart_of(const Exchange& exchange, uint64_t number,
                             const std::set<const Member*>& marked) {
  using Cell = findings::RankChart::Cell;
  constexpr uint64_t kBefore = 4;
  constexpr uint64_t kAfter = 2;
  constexpr size_t kRowsShown = 16;
  const uint64_t first = number - std::min(number, kBefore);
  // A few ranks have a row each, and many are folded.
  const bool folds = exchange.members.size() > kRowsShown;
  std::map<std::pair<int, std::vector<Cell>>, std::vector<int>> rows;
  for (const Member& member : exchange.members) {
    std::vector<Cell> cells;
    for (uint64_t column = first; column <= number + kAfter; ++column) {
      const Call* call = member.call(column);
      const bool is_made = column < member.count();
      const bool is_marked = column == number && marked.contains(&member);
      cells.push_back({is_marked         ? Cell::State::at_fault
                       : !is_made        ? Cell::State::not_made
                       : column < number ? Cell::State::agreed
                                         : Cell::State::held_up,
                       call        ? describe(*call)
                       : is_made   ? "(no longer known)"
                       : is_marked ? "has not come"
                                   : ""});
    }
    rows[{folds ? 0 : member.rank, cells}].push_back(member.rank);
  }
  findings::RankChart chart{first + exchange.is_transfer()};
  for (const auto& [key, ranks] : rows) chart.rows.push_back({describe_ranks(ranks), key.second});
  if (chart.rows.size() > kRowsShown) {
    std::stable_partition(chart.rows.begin(), chart.rows.end(), [&](const auto& row) {
      return row.cells[number - first].state == Cell::State::at_fault;
    });
    chart.rows.resize(kRowsShown);
  }
  return chart;
}

}  // namespace rollcage::diagnose::job
