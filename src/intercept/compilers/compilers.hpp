#pragma once

#include "intercept/loader/exports.hpp"

namespace rollcage::intercept {

// The hook for a function of libNVVM, NVRTC or nvJitLink, or `real` if it needs none.
void* bind_compiler(Export& called);

}  // namespace rollcage::intercept
