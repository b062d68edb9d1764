#pragma once

#include "intercept/loader/exports.hpp"

// PyTorch asks for the current device some twenty times for each launch. The guard has nothing to do for such
// a query if it succeeds and its results go to the caller's stack, but the way there and back is on pages
// that the processor has forgotten. So a shortcut in stubs.S makes that call itself, and leaves any other to
// the function's stub. After a failure the driver is thus asked again, which only these queries allow.
namespace rollcage::intercept {

// The address to give out for an unbound function: its shortcut, or if it has none its stub. Call under the
// loader's lock.
void* entrance_of(const Export& function);

// Until this is called, all calls go to the stub.
void open_shortcut(const Export& function);

}  // namespace rollcage::intercept
