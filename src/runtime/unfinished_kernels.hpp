#pragma once

#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/driver.hpp"

namespace rollcage::runtime::detail {

// Which kernels of one stream are not known to have finished. Launches are numbered from 1, but between
// two checkpoints only a kernel's first need be added, so that most launches take no lock.
class UnfinishedKernels {
 public:
  using Name = std::shared_ptr<const std::string>;

  // Ask after the launch. True if the kernel has been added since the last checkpoint.
  bool has_recent(const Name& kernel) const {
    return recent_[place_of(kernel)].load(std::memory_order_relaxed) == kernel.get();
  }
  // Call it after the launch. Returns whether the kernel is new here.
  bool add(const Name& kernel);
  // Marks the end of the launch just added with an event on the stream.
  void mark(const Name& kernel, CUstream stream);
  void drop_marks();

  // Call it before waiting or recording an event. Returns the number of the last launch.
  uint64_t checkpoint();
  void finished(uint64_t launch);
  // The names, oldest first, among the launches up to this one. With marks it is the first alone.
  std::vector<std::string> unfinished(uint64_t launch);

 private:
  // One entry a kernel, not a launch, so that no length of queue can push the culprit out.
  struct Entry {
    Name name;
    uint64_t first = 0;  // since it was last known to have finished
    uint64_t last = 0;
  };
  struct Mark {
    Name name;
    uint64_t launch;
    CUevent event;
  };

  static constexpr size_t kRecentPlaces = 32;
  static size_t place_of(const Name& kernel) {
    return reinterpret_cast<uintptr_t>(kernel.get()) * 0x9e3779b97f4a7c15 >> 59;
  }
  void forget_recent();
  void drop_passed_marks();

  std::mutex mutex_;
  std::array<std::atomic<const std::string*>, kRecentPlaces> recent_{};
  uint64_t launched_ = 0;
  uint64_t finished_ = 0;
  std::unordered_map<const std::string*, Entry> entries_;

  std::deque<Mark> marks_;
};

}  // namespace rollcage::runtime::detail
