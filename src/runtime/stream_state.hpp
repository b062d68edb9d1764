#pragma once

#include "runtime/launch_gate.hpp"
#include "runtime/unfinished_kernels.hpp"
#include "runtime/users.hpp"

namespace rollcage::runtime::detail {

struct StreamState {
  StreamState(std::shared_ptr<ContextState> owner, bool marks_kernels);
  ~StreamState();

  // Waits for all that is queued. The context must be current.
  void drain();
  // Throws, naming the kernels up to `launch` that are not known to have finished.
  [[noreturn]] void fail_after_fault(CUresult result, std::string_view call, uint64_t launch);

  const std::shared_ptr<ContextState> context;
  const std::shared_ptr<Lane> lane = std::make_shared<Lane>();
  const bool marks_each_kernel;
  CUstream handle = nullptr;
  LaunchGate gate;
  UnfinishedKernels kernels;
};

}  // namespace rollcage::runtime::detail
