#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace rollcage::tracker {

// Pages of 2 MiB that are known to lie wholly in a live block. A framework carves thousands of arrays from a
// few such blocks, and one dense table answers for all of them. A page may be forgotten for another.
class LivePages {
 public:
  static constexpr uint64_t kSize = 2 << 20;

  [[gnu::always_inline]] bool has(uint64_t address) const {
    return tags_[place_of(address)].load(std::memory_order_acquire) == tag_of(address);
  }

  // Whether the address's page lies wholly in the range.
  static bool is_within(uint64_t address, uint64_t base, uint64_t size) {
    return size >= kSize && address / kSize * kSize - base <= size - kSize;
  }

  void add(uint64_t address) {
    if (tag_of(address) <= UINT16_MAX)
      tags_[place_of(address)].store(static_cast<uint16_t>(tag_of(address)), std::memory_order_release);
  }

  void remove(uint64_t base, uint64_t size) {
    for (uint64_t offset = 0; offset < size; offset += kSize) {
      if (has(base + offset)) tags_[place_of(base + offset)].store(0, std::memory_order_release);
    }
  }

 private:
  static constexpr uint64_t kPlaces = 16384;

  static uint64_t place_of(uint64_t address) { return address / kSize % kPlaces; }
  static uint64_t tag_of(uint64_t address) { return address / kSize / kPlaces + 1; }

  std::array<std::atomic<uint16_t>, kPlaces> tags_{};
};

}  // namespace rollcage::tracker
