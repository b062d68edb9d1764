#pragma once

#include <string_view>

#include "clients/host.hpp"

namespace rollcage::clients {

// A driver function's hook, behind the repair of numba-context-argument if it is one that Numba gets wrong.
void* hook_for_numba(const Host& host, std::string_view symbol, void* hook);

}  // namespace rollcage::clients
