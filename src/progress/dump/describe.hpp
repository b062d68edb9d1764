#pragma once

#include "formats/gpu_dump.hpp"
#include "progress/dump_summary.hpp"

namespace rollcage::progress {

// The kernel and line of the fault.
DumpSummary describe_fault(const formats::GpuDump& dump);

// The kernels that were running, and how many of their warps stood where.
DumpSummary describe_warps(const formats::GpuDump& dump);

}  // namespace rollcage::progress
