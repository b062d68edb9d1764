#pragma once

#include "intercept/driver/call.hpp"

// Errors that lose a context, for which an earlier kernel or a time-out is to blame.
namespace rollcage::intercept::driver {

// Call for each call that fails with one. The first for a context is reported through the supervisor. No
// thread returns before that has been sent, since the first to see the error may abort the process.
void follow_fault(Call& call);

bool is_lost(uint64_t context);

// A new context starts with no fault.
void forget_fault(uint64_t context);

}  // namespace rollcage::intercept::driver
