#pragma once

#include <string_view>

#include "intercept/loader/exports.hpp"

// How a program comes by the driver's functions.
namespace rollcage::intercept::driver {

// The hook for one of the driver's functions, or the function itself.
void* bind(Export& called);

// Of an entry point that the driver has.
void* hook_of(std::string_view symbol);

// For the function that starts CuPy's module of memory, which it returns.
void* bind_cupy(Export& called);

// For the Python package: brings out what is waiting to be shown, and checks every guarded array.
void settle_findings();

// The one whose functions have been given hooks.
const LoadedLibrary& guarded_driver();

}  // namespace rollcage::intercept::driver
