#pragma once

#include "intercept/failures/failed_call.hpp"

// Carries a finding into the client's own error message, for the clients that call cuGetErrorString. Some do
// so later and on another thread, so the latest cause is kept for each code until that code is returned
// without one.
namespace rollcage::intercept::failures {

void remember_cause(CUresult code, const Finding& finding);
void forget_cause(CUresult code);
// The usual text for the code with the cause after it, or null.
const char* text_with_cause(CUresult code);

}  // namespace rollcage::intercept::failures
