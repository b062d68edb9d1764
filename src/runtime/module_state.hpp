#pragma once

#include "runtime/image.hpp"
#include "runtime/ledger.hpp"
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

  // 0 if the driver will not say. The context must be current.
  int attribute(CUfunction_attribute which) const;
  // Opts in to all the shared memory that the device allows, if `bytes` calls for that.
  void allow_shared(uint32_t bytes) const;

  const std::shared_ptr<ModuleState> module;
  const Ledger::Name name;
  CUfunction handle = nullptr;
  std::vector<size_t> parameter_sizes;

 private:
  mutable std::atomic<uint32_t> shared_allowed_ = 0;
};

}  // namespace rollcage::runtime::detail
