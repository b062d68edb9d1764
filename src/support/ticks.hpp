#pragma once

#include <cstdint>

namespace rollcage::support {

// The processor's time-stamp counter: half the cost of the system's clock, and the same in every process.
inline uint64_t ticks() {
  return __builtin_ia32_rdtsc();
}

// Negative if `to` is the earlier.
double seconds_between(uint64_t from, uint64_t to);

inline double seconds_since(uint64_t tick) {
  return seconds_between(tick, ticks());
}

}  // namespace rollcage::support
