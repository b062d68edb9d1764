#pragma once

#include "intercept/driver/launches.hpp"
#include "intercept/driver/quick_call.hpp"

namespace rollcage::intercept::driver {

// A framework's own work pushes our code out of the processor's caches between two launches. So all hooks of
// launches share one copy of it, in which the usual case runs straight through.
class QuickLaunch : public QuickCall {
 public:
  using QuickCall::QuickCall;

  // Whether the driver may be called with no more checks.
  [[gnu::hot]] bool admit(CUstream stream, CUfunction function, const rules::LaunchShape& shape, void** array,
                          void** extra) noexcept;
  [[gnu::always_inline]] bool admit(const CUlaunchConfig* config, CUfunction function, void** array,
                                    void** extra) noexcept {
    rules::LaunchShape shape;
    return read(config, shape) && admit(config->hStream, function, shape, array, extra);
  }

  [[gnu::hot]] bool finish(CUresult result) noexcept;

 private:
  [[gnu::hot]] bool read(const CUlaunchConfig* config, rules::LaunchShape& shape) noexcept;
  // For support::ArgumentMemory, which looks a mapping up once for all questions with the same tick.
  uint64_t now() const { return read_at_ ? read_at_ : record()->started; }

  // For whatever the plan and the thread's caches do not settle, such as a capture or --guard-memory.
  [[gnu::noinline]] bool approve_unplanned(uint64_t function, void* const* array, void* const* extra);
  bool approve_capture(const KernelFacts& facts, uint64_t function, void* const* array);
  [[gnu::noinline]] void add_node() noexcept;

  struct Captured {
    tracker::Graph* graph;
    uint64_t function;
    void* const* array;
  };

  uint64_t read_at_ = 0;
  StreamOrder::Turn turn_;
  Captured captured_;  // only a capture sets and reads it
};

}  // namespace rollcage::intercept::driver
