#pragma once

#include "intercept/driver/entry_point.hpp"

namespace rollcage::intercept::driver {

// The entry point's hook, behind the repair of numba-context-argument if it is one that Numba gets wrong.
void* hook_for_numba(const EntryPoint& entry);

}  // namespace rollcage::intercept::driver
