#pragma once

#include <cuda.h>

#include <string>

// This process's GPU core dumps, where the supervisor has armed them.
namespace rollcage::intercept::failures {

bool dumps_are_armed();

// Whether the driver has begun one that no device has claimed.
bool has_unclaimed_dump();
void claim_dump(CUdevice device);
std::string claimed_dump(CUdevice device);

// Call once the device has failed. Its error can come before the dump has begun, and the program would end
// with the dump unwritten. Returns whether the dump shows a failed assertion.
bool await_dump(CUdevice device);

}  // namespace rollcage::intercept::failures
