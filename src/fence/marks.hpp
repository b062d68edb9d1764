#pragma once

#include <vector>

#include "cuda/driver.hpp"
#include "fence/slot.hpp"

namespace rollcage::fence {

// Places in the order of some streams, to learn without waiting when the work before them is done.
class Marks {
 public:
  Marks() = default;
  Marks(const Marks&) = delete;
  Marks(Marks&&) = default;

  void add(const Stream& stream, const Host& host);
  // CUDA_SUCCESS once all are passed, CUDA_ERROR_NOT_READY before, or the error of a lost context.
  CUresult poll();
  // Gives up those that are left. Call this or poll() until they are all gone.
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
