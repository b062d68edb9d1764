#pragma once

#include "runtime/image.hpp"
#include "runtime/unfinished_kernels.hpp"
#include "runtime/users.hpp"

namespace rollcage::runtime::detail {

struct ModuleState {
  ModuleState(std::shared_ptr<ContextState> owner, std::string_view image);
  ~ModuleState();

  const std::shared_ptr<ContextState> context;
  CUmodule handle = nullptr;
  KernelTable kernels;
  Users users;
};

struct KernelState {
  KernelState(std::shared_ptr<ModuleState> owner, std::string_view symbol);

  // Opts in to all the shared memory that the device allows, if `bytes` calls for that.
  void allow_shared(uint32_t bytes) const;

  const std::shared_ptr<ModuleState> module;
  const UnfinishedKernels::Name name;
  CUfunction handle = nullptr;
  std::vector<size_t> parameter_sizes;

 private:
  mutable std::atomic<uint32_t> shared_allowed_ = 0;
};

}  // namespace rollcage::runtime::detail
