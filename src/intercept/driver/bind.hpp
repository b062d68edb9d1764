#pragma once

#include "intercept/loader/exports.hpp"

namespace rollcage::intercept::driver {

// The hook for one of the driver's functions, or the function itself.
void* bind(Export& called);

}  // namespace rollcage::intercept::driver
