#pragma once

#include "clients/host.hpp"
#include "intercept/driver/entry_point.hpp"
#include "intercept/driver/stream_order.hpp"
#include "support/guest.hpp"

// The guard's one tracker, and what joins it to the driver, the recorder, the rules and the clients.
namespace rollcage::intercept::driver {

class GuardedMemory;

struct ProcessState {
  static ProcessState& get() { return support::forever<ProcessState>(); }
  ProcessState();

  const bool strict;
  const bool faults_can_hide;        // see failures/hidden_faults.hpp
  GuardedMemory* guarded = nullptr;  // under --guard-memory
  const clients::Host host;
  const rules::Queries queries;
  tracker::Tracker tracker;
};

class ThreadState : public tracker::ThreadCache {
 public:
  static ThreadState& get() { return support::PerThread<ThreadState>::get(); }
  ThreadState();

  ProcessState& process = ProcessState::get();
  int depth = 0;  // of driver calls: a profiler's callback can make one inside another
  std::array<const void*, 5> last_written{};  // by its last launch, each on a page that the next will write
  const rules::World world;
  StreamOrders orders{process.tracker};
  CUresult last_failure = CUDA_SUCCESS;
  recorder::Ref last_failure_name = 0;
};

}  // namespace rollcage::intercept::driver
