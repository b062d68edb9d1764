#pragma once

#include "diagnose/dump_summary.hpp"
#include "formats/gpu_dump.hpp"

namespace rollcage::diagnose {

// The kernel and line of the fault.
DumpSummary describe_fault(const formats::GpuDump& dump);

// The kernels that were running, and how many of their warps stood where.
DumpSummary describe_warps(const formats::GpuDump& dump);

}  // namespace rollcage::diagnose
