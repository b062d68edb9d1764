#include "tracker/memory_history.hpp"

#include "support/ticks.hpp"

namespace rollcage::tracker {

void MemoryHistory::sample(const Blocks& blocks) {
  constexpr size_t kSitesKept = 64;
  constexpr size_t kSamplesKept = 128;
  constexpr size_t kEagerSamples = 16;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const uint64_t now = support::ticks();
  if (!lock) return;
  if (now < next_) return due_.store(next_);

  std::map<std::pair<int, uint64_t>, uint64_t> by_site;
  for (const Block& block : blocks.live_in(0, UINT64_MAX)) {
    if (block.takes_device_memory()) by_site[{block.device, block.created.site}] += block.size;
  }
  std::vector<Holding> holdings;
  holdings.reserve(by_site.size());
  for (const auto& [key, bytes] : by_site) holdings.push_back({key.first, key.second, bytes});
  std::ranges::sort(holdings, std::greater(), &Holding::bytes);
  std::map<int, uint64_t> lesser;
  for (; holdings.size() > kSitesKept; holdings.pop_back())
    lesser[holdings.back().device] += holdings.back().bytes;
  for (const auto& [device, bytes] : lesser) holdings.push_back({device, 0, bytes});
  holdings.shrink_to_fit();
  samples_.push_back({now, std::move(holdings)});

  const uint64_t spacing = (now - samples_.front().tick) / kSamplesKept;
  if (samples_.size() > 2 * kSamplesKept) {
    uint64_t earliest = 0;
    std::erase_if(samples_, [&](const Sample& sample) {
      if (sample.tick < earliest) return true;
      earliest = sample.tick + spacing;
      return false;
    });
  }
  // The first are of few blocks, and are all that a short program has.
  due_ = next_ =
      samples_.size() < kEagerSamples ? now : now + std::max(spacing, 500 * (support::ticks() - now));
}

uint64_t MemoryHistory::began() const {
  const std::lock_guard lock(mutex_);
  return samples_.empty() ? 0 : samples_.front().tick;
}

std::vector<uint64_t> MemoryHistory::series(int device, const std::function<bool(uint64_t)>& is_chosen,
                                            size_t count, uint64_t until) const {
  const std::lock_guard lock(mutex_);
  std::vector<uint64_t> values(count);
  for (size_t index = 0; index < count && !samples_.empty(); ++index) {
    const uint64_t tick = samples_.front().tick + (until - samples_.front().tick) / count * index;
    const Sample& sample = *std::prev(std::ranges::upper_bound(samples_, tick, {}, &Sample::tick));
    for (const Holding& holding : sample.holdings) {
      if (holding.device == device && is_chosen(holding.site)) values[index] += holding.bytes;
    }
  }
  return values;
}

}  // namespace rollcage::tracker
