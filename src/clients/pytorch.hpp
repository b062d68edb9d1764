#pragma once

#include "clients/arrays.hpp"

namespace rollcage::clients {

// Has PyTorch take each tensor from `arrays`, if it is loaded and nothing speaks against that. Call it
// whenever PyTorch may be about to start.
void guard_pytorch(Arrays& arrays);

}  // namespace rollcage::clients
