#pragma once

#include "rules/check.hpp"

// Keeps --locate-faults and --kernel-timeout from hiding a fault.
//
// With dumps armed in either way, the driver lets the faulting kernel run on, takes a tenth of a second or
// more to begin its dump, and returns the error only some time after that. Waits and copies succeed
// meanwhile. But no new kernel runs between the fault and the end of the dump. So after each wait we run an
// empty one, and then look for the dump.
namespace rollcage::intercept::failures {

// Call for a new context, before any kernel can be running in it: loading code may wait for those.
void prepare_fence(uint64_t context, CUdevice device);
// Call when a context has ended, or the dump of a fault that no call had met would be blamed on another.
// The dump is kept, since driver 580 returns the error when a context is next made on that device.
void settle_dump_of_ended_context(CUdevice device, const tracker::Tracker& tracker);

// Call after a wait or copy has succeeded. Returns the error that it should have returned, if any.
CUresult hidden_fault(uint64_t awaited_context, const rules::World& world);

}  // namespace rollcage::intercept::failures
