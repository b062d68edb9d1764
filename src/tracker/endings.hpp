#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace rollcage::tracker {

// The latest endings of the handles and blocks that some graph refers to, each as its handle or base. It
// takes no lock, so it can be written under any.
class Endings {
 public:
  void add(uint64_t key) {
    const uint64_t number = count_.fetch_add(1);
    Place& place = places_[number % places_.size()];
    place.number = UINT64_MAX;
    place.key = key;
    place.number = number;
  }

  // Of all that there have been.
  uint64_t count() const { return count_.load(std::memory_order_acquire); }

  // Nothing if it has been overwritten, or is being written.
  std::optional<uint64_t> at(uint64_t number) const {
    const Place& place = places_[number % places_.size()];
    if (place.number != number) return std::nullopt;
    const uint64_t key = place.key;
    return place.number == number ? std::optional(key) : std::nullopt;
  }

 private:
  struct Place {
    std::atomic<uint64_t> number = UINT64_MAX;
    std::atomic<uint64_t> key = 0;
  };

  alignas(64) std::atomic<uint64_t> count_ = 0;
  std::array<Place, 512> places_;
};

}  // namespace rollcage::tracker
