#pragma once

#include "intercept/driver/entry_point.hpp"

// Questions that we ask the driver for ourselves. None touches a stream, so none can break a capture.
namespace rollcage::intercept::driver {

// These give 0 where the driver will not say.
int driver_version();
CUdevice current_device();
uint32_t attribute(CUdevice_attribute name, CUdevice device);
uint64_t attribute(CUfunction_attribute name, Kind kind, uint64_t function);  // on the current device
int architecture(CUdevice device);                                            // 90 for sm_90

// True only if the driver says for certain that the address is in none of its allocations.
bool is_unknown_to_driver(uint64_t address);

}  // namespace rollcage::intercept::driver
