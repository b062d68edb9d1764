#pragma once

#include <vector>

#include "cuda/driver.hpp"
#include "fence/slot.hpp"

namespace rollcage::fence {

// Whether the calling thread can queue work in it.
bool is_reachable(const Stream& stream);

// Places in the order of some streams, to learn without waiting when the work before them is done.
class Marks {
 public:
  Marks() = default;
  Marks(const Marks&) = delete;
  Marks(Marks&&) = default;

  void add(const Stream& wanted, const Host& host);
  // Those of a lost context count as passed, since nothing runs there any more.
  bool are_passed();
  // The latest error that the driver has given for one.
  CUresult failure() const { return failure_; }
  // Gives up those that are left. Call this, or are_passed() until they are.
  void drop();
  // Their events have ended with it.
  void forget(uint64_t context);

 private:
  struct Mark {
    uint64_t context;
    CUevent event;
  };
  std::vector<Mark> marks_;
  CUresult failure_ = CUDA_SUCCESS;
};

}  // namespace rollcage::fence
