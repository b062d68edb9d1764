#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "cuda/driver.hpp"

namespace rollcage::fence {

// The one kernel of ours, in one context. A launch works on many ranges, and writes its answers to the host.
// What it holds in the driver ends with the context.
class Checker {
 public:
  // Finite in every floating-point format, since libraries read past an array and multiply that by zero.
  static constexpr uint8_t kPattern = 0xcb;
  static constexpr size_t kMostJobs = 128;
  static constexpr uint32_t kBlockBytes = 16 << 10;

  enum class Operation : uint16_t {
    fill,
    verify,  // and fill. The answer has the offsets of the first and last wrong bytes, and their number
    sum,     // the answer has a sum for each kBlockBytes
  };
  using Answer = std::array<uint32_t, 16>;
  static constexpr uint32_t kMostSummed = kBlockBytes * Answer().size();

  // At most a page, which ends at a multiple of 16. A sum's starts at one too.
  struct Job {
    uint64_t address;
    uint32_t length;
    uint16_t first_block;  // set by launch()
    Operation operation;
  };

  struct Run {
    CUevent done = nullptr;
    Answer* answers = nullptr;  // one for each job
  };

  // In the current context.
  bool load();
  std::optional<Run> launch(std::span<const Job> jobs, CUstream stream);
  // Once it is done, and its answers have been read.
  void recycle(const Run& run) { spare_.push_back(run); }

 private:
  bool add_spare();

  CUfunction kernel_ = nullptr;
  std::vector<Run> spare_;
};

}  // namespace rollcage::fence
