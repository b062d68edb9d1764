#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kLaunchArgumentsInvalid{
    "launch-arguments-invalid", Severity::error, "a launch's arguments cannot be read",
    "pass one entry for each parameter, each the address of its value",
    "The driver reads as many entries as the kernel has parameters, and from each as many bytes as that "
    "parameter has. The array is too short, an entry is null, or it holds a value in place of the value's "
    "address. The call is refused. An array that is too short is caught only if what follows it is no "
    "readable address."};

inline constexpr Rule kLaunchBufferSize{
    "launch-buffer-size", Severity::error,
    "a launch's argument buffer is not the size of the kernel's parameters",
    "match the number, types and alignment of the arguments to the kernel's",
    "The driver rejects a buffer that is too long as being out of resources. It accepts one that is too "
    "short and runs the kernel with undefined values in the remaining parameters, which is a warning."};

inline constexpr Rule kArgumentFreed{
    "argument-freed", Severity::warning, "a kernel argument points into freed memory",
    "keep the allocation alive until the kernel has run",
    "The kernel may fault, or may overwrite whatever is allocated there next. A number can look like an "
    "address, so by default this is reported only where the kernel's PTX shows a load or store through that "
    "argument, which no other argument can switch off. A launch over no elements is not reported. Under "
    "--strict every 8-byte argument is taken for an address, except in the kernels of NVIDIA's libraries."};

inline constexpr Rule kArgumentHostMemory{
    "argument-host-memory", Severity::warning,
    "a kernel argument points to host memory that the GPU cannot reach",
    "copy the data to the device, or use pinned or managed memory",
    "This GPU cannot read pageable memory, so the kernel faults if it "
    "follows the pointer. It is reported under the "
    "same conditions as argument-freed, and never for NVIDIA's libraries, which pass such pointers unused."};

inline constexpr Rule kLocalMemoryTooLarge{
    "local-memory-too-large", Severity::error, "a kernel's local memory does not fit on the device",
    "move large per-thread arrays and records to global memory, and pass them by reference",
    "The driver reserves a kernel's stack frame for every thread that the GPU can hold at once, however "
    "small the launch, and allows at most 512 KiB a thread. The driver's own code is returned."};

inline constexpr Rule kLocalMemoryReserved{"local-memory-reserved", Severity::warning,
                                           "a launch has reserved a large part of the GPU as local memory",
                                           "move large per-thread arrays to global or shared memory",
                                           "The driver reserves a kernel's stack frame for every thread that "
                                           "the GPU can hold at once, however small the "
                                           "launch, and keeps it for as long as the context lives. This is "
                                           "said at a kernel's first launch, if that comes "
                                           "to a tenth of the GPU's memory or more."};

inline constexpr Rule kCooperativeGridTooLarge{
    "cooperative-grid-too-large", Severity::error,
    "a cooperative launch has more blocks than can be resident",
    "size the grid from cuOccupancyMaxActiveBlocksPerMultiprocessor, and loop over the data",
    "Every block of a cooperative launch must run at the same time, or a grid-wide barrier could never be "
    "passed. The driver's own code is returned."};

inline constexpr Rule kSharedMemoryLimit{
    "shared-memory-limit", Severity::error, "a launch asks for more shared memory than its kernel may have",
    "ask for less, or raise CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "A kernel may use 48 KiB of shared memory a block unless it has opted in to more, up to the device's "
    "limit. The driver's own code is returned."};

inline constexpr Rule kLaunchDimensions{
    "launch-dimensions", Severity::error, "a launch's grid or block is empty or too large",
    "skip the launch when there is no work, and keep the block within the kernel's limit",
    "Each dimension must be at least 1 and within the device's limit. A kernel's registers or launch "
    "bounds can lower the number of threads that a block may have. The driver's own code is returned."};

inline constexpr Rule kParameterLimit{"parameter-limit", Severity::error,
                                      "a kernel's parameters are larger than a launch can carry",
                                      "pass large records by reference",
                                      "A kernel's parameters may take 4,352 bytes in all, or 32,764 from PTX "
                                      "ISA 8.1 on sm_70 and later. The driver's "
                                      "own code is returned."};

inline constexpr const Rule* kLaunchRules[] = {
    &kLaunchArgumentsInvalid, &kLaunchBufferSize,    &kArgumentFreed,           &kArgumentHostMemory,
    &kLocalMemoryTooLarge,    &kLocalMemoryReserved, &kCooperativeGridTooLarge, &kSharedMemoryLimit,
    &kLaunchDimensions,       &kParameterLimit};

}  // namespace rollcage::findings
