#pragma once

#include <cstdint>

// Who made a call. NVIDIA's own code does on purpose some things that would be mistakes in anyone else's.
namespace rollcage::clients {

// The CUDA runtime, shared or linked statically.
bool caller_is_runtime(uint64_t return_address);
// For a call of the runtime's: whether the symbols on the stack show that it was asked to launch a kernel or
// to reach a variable. This starts a helper for each new call site.
bool runtime_is_using_code(uint64_t site_id);
// The runtime, or a library such as cuFFT.
bool caller_is_nvidia(uint64_t return_address);

// A library such as cuBLAS, and not the runtime.
bool caller_is_library(uint64_t return_address);

// Call for each caller of cuGetExportTable.
void note_runtime(uint64_t return_address);

}  // namespace rollcage::clients
