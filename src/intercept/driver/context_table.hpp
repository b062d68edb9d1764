#pragma once

#include <map>
#include <vector>

#include "intercept/driver/state.hpp"

namespace rollcage::intercept::driver {

struct KnownContext {
  uint64_t handle = 0;
  CUdevice device = -1;
  uint64_t primary = 0;  // of a green context
};

// The contexts that we saw being made. The tracker says which are alive.
class ContextTable {
 public:
  static ContextTable& get() { return support::forever<ContextTable>(); }

  void add(const KnownContext& context);
  // With only its handle if it is not known.
  KnownContext find(uint64_t handle);
  std::vector<KnownContext> live();

 private:
  support::ForkSafeMutex mutex_;
  std::map<uint64_t, KnownContext> contexts_;
};

// Makes a context current for our own calls.
class InContext {
 public:
  explicit InContext(uint64_t context)
      : entered_(ask(real.cuCtxPushCurrent_v2, reinterpret_cast<CUcontext>(context)) == CUDA_SUCCESS) {}
  InContext(const InContext&) = delete;
  ~InContext() {
    CUcontext popped = nullptr;
    if (entered_) real.cuCtxPopCurrent_v2(&popped);
  }

  explicit operator bool() const { return entered_; }

 private:
  bool entered_;
};

}  // namespace rollcage::intercept::driver
