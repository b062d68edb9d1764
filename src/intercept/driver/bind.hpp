#pragma once

#include "intercept/loader/exports.hpp"

// How a program comes by the driver's functions.
namespace rollcage::intercept::driver {

// The hook for one of the driver's functions, or the function itself.
void* bind(Export& called);

// The one whose functions have been given hooks.
const LoadedLibrary& guarded_driver();

}  // namespace rollcage::intercept::driver
