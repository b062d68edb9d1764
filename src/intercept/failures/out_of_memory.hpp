#pragma once

#include "intercept/failures/failed_call.hpp"
#include "tracker/tracker.hpp"

// Programs run out of memory on purpose, free something and try again. So the finding is left with the
// supervisor, to be shown if the program fails next or is given an exception, and is withdrawn after a retry.
namespace rollcage::intercept::failures {

// `wanted` is 0 if the call does not say.
void note_shortage(const FailedCall& call, int device, uint64_t wanted, uint64_t for_guarding,
                   tracker::Tracker& tracker);

void follow_allocation(tracker::Tracker& tracker, const tracker::Moment& moment, uint64_t size);
// After the tracker has been told of any allocation of device memory.
inline void note_allocation(tracker::Tracker& tracker, const tracker::Moment& moment, uint64_t size) {
  if (tracker.history.is_due(moment.tick)) [[unlikely]]
    follow_allocation(tracker, moment, size);
}

// Shows one that has reached the program as an exception, with no more waiting for a retry.
void settle_shortage();

}  // namespace rollcage::intercept::failures
