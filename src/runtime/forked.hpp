#pragma once

#include <atomic>

namespace rollcage::runtime::detail {

// Set in a child that was forked after the driver started. There the driver must not be called, and no lock
// may be taken, since its holder may not have come along.
inline std::atomic<bool> forked;

}  // namespace rollcage::runtime::detail
