#pragma once

#include <cuda.h>

#include <optional>
#include <string_view>

#include "clients/host.hpp"

namespace rollcage::clients {

// The repair of numba-context-argument. `given` is the last argument of cuCtxGetDevice_v2 or
// cuCtxSynchronize_v2, and is not null. Returns the context to pass on, or nothing if the call is refused.
std::optional<CUcontext> meant_context(const Host& host, std::string_view symbol, CUcontext given,
                                       const void* caller) noexcept;

}  // namespace rollcage::clients
