#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "support/result.hpp"

// A GPU core dump: an ELF file whose sections are tables that point at their parents. The layout is that of
// cudacoredump.h in the toolkit. Every view points into the dump.
namespace rollcage::formats {

using Index3 = std::array<uint32_t, 3>;

struct DumpedGrid {
  uint64_t id = 0;
  uint64_t entry = 0;  // the kernel's address
};

struct DumpedWarp {
  uint64_t grid = 0;
  Index3 block{};
  Index3 thread{};  // the one that faulted, else its first active one
  // Where that thread stands, or where it faulted, and then the calls that led there.
  std::vector<uint64_t> stack;
  uint32_t exception = 0;
  bool trapped = false;
  uint32_t faulted_lanes = 0;  // the GPU may mark a whole warp for one thread's store
};

// A fault that a multiprocessor recorded. It remains when the warp has gone.
struct DumpedFault {
  uint32_t exception = 0;
  uint64_t address = 0;  // of the instruction; 0 if unknown
};

struct GpuDump {
  std::vector<std::string_view> images;  // cubins, with the addresses that they were loaded at
  std::vector<DumpedGrid> grids;
  std::vector<DumpedWarp> warps;
  std::vector<DumpedFault> faults;

  bool has_failed_assertion() const;
};

support::Result<GpuDump> read_gpu_dump(std::string_view bytes);

// "illegal address".
std::string_view exception_name(uint32_t exception);

}  // namespace rollcage::formats
