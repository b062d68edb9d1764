#pragma once

#include "intercept/driver/call.hpp"

namespace rollcage::intercept::driver {

// Looks for the cause of a failure that the driver returned, and reports it if there is one. Most of what the
// driver checks safely by itself is examined only here, and so costs a correct program nothing.
void explain_failure(Call& call, Handler& handler);

}  // namespace rollcage::intercept::driver
