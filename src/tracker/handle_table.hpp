#pragma once

#include <array>

#include "support/spread.hpp"

namespace rollcage::tracker {

// A cache of entries that have a `handle`. Each has several places that it may take, so that two kernels of
// one loop do not keep pushing each other out.
template <class Entry>
class HandleTable {
 public:
  const Entry& first_place(uint64_t handle) const { return entries_[support::spread(handle, kSize)]; }

  // The entry of another handle if there is none of this one.
  [[gnu::always_inline]] const Entry& find(uint64_t handle) const {
    const Entry& first = first_place(handle);
    if (first.handle == handle) [[likely]]
      return first;
    return find_further(handle);
  }

  // Its own place, else one that is empty or stale, else each in turn.
  template <class IsStale>
  Entry& place_for(uint64_t handle, IsStale is_stale) {
    if (const Entry& own = find(handle); own.handle == handle) return entries_[&own - entries_.data()];
    const size_t first = support::spread(handle, kSize);
    for (size_t way = 0; way < kWays; ++way) {
      if (Entry& entry = entries_[first ^ way]; entry.handle == 0 || is_stale(entry)) return entry;
    }
    return entries_[first ^ (evictions_++ % kWays)];
  }

 private:
  static constexpr size_t kSize = 256;
  static constexpr size_t kWays = 16;

  [[gnu::hot, gnu::noinline]] const Entry& find_further(uint64_t handle) const {
    const size_t first = support::spread(handle, kSize);
    size_t way = 1;
    while (way + 1 < kWays && entries_[first ^ way].handle != handle) ++way;
    return entries_[first ^ way];
  }

  std::array<Entry, kSize> entries_;
  size_t evictions_ = 0;
};

}  // namespace rollcage::tracker
