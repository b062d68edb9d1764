#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kHostRangeInvalid{
    "host-range-invalid", Severity::error, "a call's host memory is unmapped, protected or too short",
    "check the size, the pitch, and that the buffer is still alive",
    "The driver copies pageable memory with the CPU, and so crashes at the first page that it cannot read "
    "or write. The whole extent is checked first, row by row where a pitch leaves gaps, and the call is "
    "refused. An overrun that stays inside mapped memory cannot be seen; AddressSanitizer is the tool for "
    "that. The pointers given for results, structures and callbacks are checked too. A program that maps "
    "pages on demand from its own SIGSEGV handler should suppress this rule."};

inline constexpr Rule kDeviceRangeInvalid{"device-range-invalid", Severity::error,
                                          "a device address or range lies outside every allocation",
                                          "check the size and offset against the allocation",
                                          "The address is null or was never allocated, the range runs past "
                                          "the end of its block, or a free was given an "
                                          "address other than the block's first. The driver's own code is "
                                          "returned. Frameworks that carve arrays from "
                                          "large blocks show only the blocks, unless --guard-memory is on."};

inline constexpr Rule kDeviceMemoryFreed{
    "device-memory-freed", Severity::error, "device memory was used or freed after it had been freed",
    "look for a second owner of the block, such as a finalizer",
    "The block was freed, unmapped or closed, or ended with its context. A stream-ordered block is gone "
    "for later calls as soon as cuMemFreeAsync returns. The call fails with CUDA_ERROR_INVALID_VALUE. Once "
    "the driver has given the address out again, a stale pointer cannot be told from a new one; "
    "--guard-memory "
    "holds freed arrays back, and also finds writes to them."};

inline constexpr Rule kCopyDirection{"copy-direction", Severity::error,
                                     "ordinary host memory was given where device memory belongs",
                                     "check the order of the arguments: the destination comes first",
                                     "The device side of a copy or set was given pageable host memory, most "
                                     "often because source and destination "
                                     "were swapped. The driver's own code is returned."};

inline constexpr Rule kPinnedMemoryFreed{
    "pinned-memory-freed", Severity::error, "pinned host memory was used or freed after it had been freed",
    "keep the pinned buffer, and its context, alive until the copy is over",
    "Memory from cuMemAllocHost or cuMemHostAlloc ends with cuMemFreeHost or with its context. A copy "
    "would then crash, or write into memory that the driver is keeping for its next allocation, and is "
    "refused. So is a graph with a copy of memory that has since been freed or unregistered."};

inline constexpr Rule kRegisteredMemoryReplaced{"registered-memory-replaced", Severity::error,
                                                "registered host memory was unmapped while still registered",
                                                "call cuMemHostUnregister before the memory is freed",
                                                "cuMemHostRegister pins the pages that are there at that "
                                                "time. If the memory is freed and the address is used "
                                                "again, the driver goes on copying to the old pages and "
                                                "reports success, while the program sees the new ones. "
                                                "The call is refused."};

inline constexpr Rule kBufferOverrun{
    "buffer-overrun", Severity::error, "a kernel or a copy went outside a guarded array",
    "check the bounds, masks and sizes that are used with that array",
    "Under --guard-memory each array ends, but for less than 512 bytes of alignment, at an unmapped page. A "
    "kernel "
    "that reads or writes there faults, which loses the context, and is named. A copy or a set is refused. A "
    "write "
    "into the slack on either side of the array changes a pattern, which is checked at the latest when the "
    "array is "
    "freed or the program ends. That finding lists the launches that were given the array."};

inline constexpr Rule kOutOfMemory{
    "out-of-memory", Severity::error, "the GPU ran out of memory, and the program did not recover",
    "start from the line that holds most; if its blocks are of all ages, it may be leaking",
    "The driver had no room for a call, and that reached the program's own code as an exception, or the "
    "process "
    "failed next. An allocation that is tried again and succeeds is not reported. The finding lists the live "
    "blocks "
    "by the line that made them, and sets apart caches, local memory and other processes. PyTorch and CuPy "
    "carve "
    "arrays from larger blocks, whose line is the one that first needed them; under --guard-memory it is "
    "each "
    "array's own. `rollcage report --html` plots the memory over time."};

inline constexpr const Rule* kMemoryRules[] = {
    &kBufferOverrun,     &kOutOfMemory,   &kHostRangeInvalid,  &kDeviceRangeInvalid,
    &kDeviceMemoryFreed, &kCopyDirection, &kPinnedMemoryFreed, &kRegisteredMemoryReplaced};

}  // namespace rollcage::findings
