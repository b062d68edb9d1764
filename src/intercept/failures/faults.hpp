#pragma once

#include "intercept/failures/failed_call.hpp"
#include "rules/check.hpp"

// Errors that lose a context, for which an earlier kernel or a time-out is to blame.
namespace rollcage::intercept::failures {

// Call for each call that fails with one. The first for a context is reported through the supervisor. No
// thread returns before that has been sent, since the first to see the error may abort the process.
// Returns the code that the program is to get.
CUresult follow_fault(FailedCall call, uint64_t context, const rules::World& world);

// The contexts that we saw being made, and that have neither ended nor been lost.
std::vector<tracker::Object> working_contexts(const tracker::Tracker& tracker);

// The error with which the context has been lost, if it has.
CUresult state_of(uint64_t context);
// Call when a wait in it has succeeded.
void note_working(uint64_t context);

// A new context starts with no fault.
void forget_fault(uint64_t context);

}  // namespace rollcage::intercept::failures
