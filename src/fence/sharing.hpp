#pragma once

#include <map>
#include <mutex>

#include "cuda/driver.hpp"
#include "fence/ledger.hpp"
#include "support/supervisor_link.hpp"

// cuIpcGetMemHandle serves only cuMemAlloc's memory. A guarded array gets a handle of ours, with which the
// guard of another process asks this one for a descriptor of its pages.
namespace rollcage::fence {

class Exports {
 public:
  explicit Exports(const Ledger& ledger) : ledger_(ledger) {}

  // The first starts a thread, which answers this user's processes.
  CUresult make_handle(const Ledger::Found& array, CUipcMemHandle& handle);

 private:
  void serve() const;

  const Ledger& ledger_;
  std::mutex mutex_;
  support::Listener listener_;
};

class Imports {
 public:
  struct Import {
    uint64_t base = 0;
    uint64_t size = 0;
    uint64_t context = 0;
    int device = 0;
    int references = 0;
  };

  static bool is_ours(const CUipcMemHandle& handle);
  // In the current context. `devices` are to reach it, that context's first.
  CUresult open(const CUipcMemHandle& handle, std::span<const int> devices, CUdeviceptr& address);
  // Whether it was one of these.
  bool close(uint64_t base);
  std::optional<Import> find(uint64_t address) const;
  void end_context(uint64_t context);

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Import> imports_;  // by the bytes of the handle, and the context
};

}  // namespace rollcage::fence
