#pragma once

#include <deque>

#include "support/guest.hpp"
#include "tracker/code.hpp"

namespace rollcage::tracker {

// The signatures of the latest cubins that the driver linked from PTX.
class LinkedCubins {
 public:
  void add(std::string_view cubin, Signatures signatures) {
    Linked linked{cubin.size(), std::hash<std::string_view>()(cubin),
                  std::make_shared<ImageFacts>(std::move(signatures))};
    const std::lock_guard lock(mutex_);
    if (linked_.size() == kKept) linked_.pop_front();
    linked_.push_back(std::move(linked));
  }

  std::shared_ptr<ImageFacts> find(std::string_view cubin) {
    const std::lock_guard lock(mutex_);
    for (const Linked& linked : linked_) {
      if (linked.size == cubin.size() && linked.hash == std::hash<std::string_view>()(cubin))
        return linked.facts;
    }
    return nullptr;
  }

 private:
  static constexpr size_t kKept = 64;
  struct Linked {
    size_t size;
    size_t hash;
    std::shared_ptr<ImageFacts> facts;
  };

  support::ForkSafeMutex mutex_;
  std::deque<Linked> linked_;
};

}  // namespace rollcage::tracker
