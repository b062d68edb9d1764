#pragma once

#include "clients/arrays.hpp"

namespace rollcage::clients {

// Has CuPy's default pool take each array from `arrays`. Call it while CuPy is being imported, on that
// thread.
void guard_cupy(Arrays& arrays);

}  // namespace rollcage::clients
