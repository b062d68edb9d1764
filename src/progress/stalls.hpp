#pragma once

#include "findings/finding.hpp"
#include "progress/dump_summary.hpp"
#include "recorder/reader.hpp"

// The findings about work that does not finish or that faults. The supervisor and the guard both make them,
// from nothing but the recording and a dump.
namespace rollcage::progress {

// `stuck` is the call in flight, or the poll that keeps failing.
findings::Finding stuck_wait(const recorder::Reader& recording, const recorder::Call& stuck, double seconds);

findings::Finding kernel_timeout(const recorder::Reader& recording, std::string_view call, double seconds,
                                 const support::Result<DumpSummary>& dump);

// `dump` is null if none was asked for.
findings::Finding device_fault(const recorder::Reader& recording, std::string_view call,
                               std::string_view error, const support::Result<DumpSummary>* dump);

}  // namespace rollcage::progress
