#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

namespace rollcage::tracker {

// A call that made or ended something.
struct Moment {
  const char* call = nullptr;  // null if it was not seen
  uint64_t site = 0;
  uint64_t tick = 0;
};

struct Life {
  // Counts up over everything tracked. The driver may hand out a handle again before the thread that
  // destroyed it has told us, so an ending applies only to what was there when its call began.
  uint64_t serial = 0;
  Moment created;
  std::optional<Moment> ended;
};

// So many ended things are remembered at least, and twice as many at most.
constexpr size_t kEndedKept = 16'384;

// Drops all but the latest kEndedKept ended entries from a map whose values are Lives. Returns how many
// remain.
template <class Map>
size_t forget_oldest_ended(Map& map) {
  std::vector<uint64_t> ticks;
  for (const auto& [key, life] : map) {
    if (life.ended) ticks.push_back(life.ended->tick);
  }
  if (ticks.size() <= kEndedKept) return ticks.size();
  std::nth_element(ticks.begin(), ticks.end() - kEndedKept, ticks.end());
  const uint64_t oldest_kept = *(ticks.end() - kEndedKept);
  // All that an owner took with it ended at one tick, so that tick may have to be split.
  size_t ties_kept = std::count(ticks.end() - kEndedKept, ticks.end(), oldest_kept);
  std::erase_if(map, [&](const auto& entry) {
    const auto& ended = entry.second.ended;
    if (!ended || ended->tick > oldest_kept) return false;
    if (ended->tick < oldest_kept || ties_kept == 0) return true;
    --ties_kept;
    return false;
  });
  return kEndedKept;
}

}  // namespace rollcage::tracker
