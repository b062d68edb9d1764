#pragma once

#include <cstdint>

namespace rollcage::settings {

// The most that device code may have of each thing before a check speaks. The figures are from an H100 and
// CUDA 13.0 unless they say otherwise.
struct Thresholds {
  // Characters. The table that ptxas 12.4 overruns holds names up to this length.
  uint64_t name = 16'383;
  // Characters. One more crashes nvJitLink.
  uint64_t path = 16'000;
  // Bytes. A whole-record copy costs a full grid 27 ns a byte, so 28 ms here.
  uint64_t copy = 1 << 20;
  // Scalars. libNVVM takes 1 s for 8,192, 3 s for 16,384 and over a minute for 65,536.
  uint64_t argument = 50'000;
  // Bytes. No device can launch a larger one. A smaller one may never be launched, and is judged if it is.
  uint64_t frame = 512 << 10;
};

}  // namespace rollcage::settings
