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
                                          "large blocks show only the blocks."};

inline constexpr Rule kDeviceMemoryFreed{
    "device-memory-freed", Severity::error, "device memory was used or freed after it had been freed",
    "look for a second owner of the block, such as a finalizer",
    "The block was freed, unmapped or closed, or ended with its context. A stream-ordered block is gone "
    "for later calls as soon as cuMemFreeAsync returns. The call fails with CUDA_ERROR_INVALID_VALUE. Once "
    "the driver has given the address out again, a stale pointer cannot be told from a new one."};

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

inline constexpr const Rule* kMemoryRules[] = {&kHostRangeInvalid,  &kDeviceRangeInvalid,
                                               &kDeviceMemoryFreed, &kCopyDirection,
                                               &kPinnedMemoryFreed, &kRegisteredMemoryReplaced};

}  // namespace rollcage::findings
