#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace rollcage::tracker {

constexpr int kNoDevice = -1;  // also where it is not known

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

// So many ended things are remembered at least.
constexpr size_t kEndedKept = 16'384;

// Picks out all but the latest kEndedKept ended things.
class OldestEnded {
 public:
  // Takes the tick of each ending.
  explicit OldestEnded(std::vector<uint64_t> ticks) {
    if (ticks.size() <= kEndedKept) return;
    const auto kept = ticks.end() - kEndedKept;
    std::nth_element(ticks.begin(), kept, ticks.end());
    oldest_kept_ = *kept;
    ties_ = std::count(ticks.begin(), kept, oldest_kept_);
  }

  // Ask once of each. All that an owner took with it ended at one tick, so that tick may have to be split.
  bool includes(const Life& life) {
    if (!life.ended || life.ended->tick != oldest_kept_) return life.ended && life.ended->tick < oldest_kept_;
    return ties_-- > 0;
  }

 private:
  uint64_t oldest_kept_ = 0;
  ptrdiff_t ties_ = 0;
};

}  // namespace rollcage::tracker
