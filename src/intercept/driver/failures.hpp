#pragma once

#include "intercept/driver/call.hpp"

namespace rollcage::intercept::driver {

// Looks for the cause of a failure that the driver returned, and reports it if there is one. Most of what the
// driver checks safely by itself is examined only here, and so costs a correct program nothing.
void explain_failure(Call& call, Handler& handler);

// The hook of cuCtxGetCurrent, which some clients call before every other call, and which must cost next to
// nothing.
CUresult get_current_context(CUcontext* context);

}  // namespace rollcage::intercept::driver
