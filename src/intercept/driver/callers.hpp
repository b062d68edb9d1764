#pragma once

#include "intercept/driver/call.hpp"

// Who made a call. NVIDIA's own code does on purpose some things that would be mistakes in anyone else's.
namespace rollcage::intercept::driver {

// The CUDA runtime, shared or linked statically.
bool caller_is_runtime(const Call& call);
// For a call of the runtime's: whether the symbols on the stack show that it was asked to launch a kernel or
// to reach a variable. This starts a helper for each new call site.
bool runtime_is_using_code(Call& call);
// The runtime, or a library such as cuFFT.
bool caller_is_nvidia(const Call& call);

// The hook of cuGetExportTable, which notes its caller and changes nothing.
CUresult get_export_table(const void** table, const CUuuid* id);

}  // namespace rollcage::intercept::driver
