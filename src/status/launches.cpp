#include <map>
#include <numeric>

#include "status/status.hpp"

namespace rollcage::status {

std::list<Launch> sort_into_launches(std::vector<View> views) {
  std::vector<size_t> leaders(views.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t index) {
    while (leaders[index] != index) index = leaders[index] = leaders[leaders[index]];
    return index;
  };
  std::map<std::string, size_t> holders;
  for (size_t index = 0; index < views.size(); ++index) {
    const auto join = [&](const std::string& tie) {
      leaders[leader_of(index)] = leader_of(holders.try_emplace(tie, index).first->second);
    };
    const View& view = views[index];
    join(view.supervisor);
    // A launcher may give the same name to a later job.
    if (view.rank && !view.job.empty() && !view.has_ended()) join(view.job);
    for (const diagnose::job::Channel& channel : view.channels) join(std::to_string(channel.communicator));
  }
  std::map<size_t, std::vector<View>> by_leader;
  for (size_t index = 0; index < views.size(); ++index)
    by_leader[leader_of(index)].push_back(std::move(views[index]));

  std::list<Launch> launches;
  for (auto& [leader, joined] : by_leader) {
    if (std::ranges::all_of(joined, &View::has_ended)) continue;
    std::ranges::stable_sort(
        joined, {}, [](const View& view) { return std::tuple(!view.rank, view.is_helper, view.rank); });
    Launch& launch = launches.emplace_back(Launch{std::move(joined)});
    for (const diagnose::job::Job& found : diagnose::job::find_jobs(launch.views)) {
      // A rank that was not asked is not missing.
      auto verdict = found.is_complete() ? judge(found) : find_mismatch(found);
      if (verdict) launch.verdicts.push_back(std::move(*verdict));
    }
  }
  return launches;
}

}  // namespace rollcage::status
