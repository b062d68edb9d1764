#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "support/spread.hpp"

namespace rollcage::tracker {

// The addresses that tensor maps were lately made for. A map is a value that the program copies as it likes,
// and begins with its address.
class TensorMaps {
 public:
  static constexpr uint32_t kBytes = 128;

  void add(uint64_t address, uint64_t site) {
    Made& made = made_[support::spread(address, made_.size())];
    made.site.store(site, std::memory_order_relaxed);
    made.address.store(address, std::memory_order_release);
  }

  // Where the latest for that address was made.
  std::optional<uint64_t> site_of(uint64_t address) const {
    const Made& made = made_[support::spread(address, made_.size())];
    return address != 0 && made.address == address ? std::optional(made.site.load()) : std::nullopt;
  }

 private:
  struct Made {
    std::atomic<uint64_t> address = 0;
    std::atomic<uint64_t> site = 0;
  };

  std::array<Made, 1024> made_;
};

}  // namespace rollcage::tracker
