#pragma once

#include "intercept/driver/call.hpp"

// Failures that some earlier call or kernel is to blame for.
namespace rollcage::intercept::driver {

// Reports the first call to inherit a kernel's fault or a time-out, and the first to meet a broken capture.
// Returns whether the failure is of that sort, and so needs no other explanation.
bool explain_inherited_failure(Call& call);

// A new context starts with no fault.
void forget_fault();

// Call after each call that is made during a capture, to keep those that may have broken it.
void note_call_during_capture(Call& call);

}  // namespace rollcage::intercept::driver
