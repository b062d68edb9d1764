#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kBufferReleased{"buffer-released", Severity::error,
                                      "a buffer, or a view of it, was used after its release",
                                      "keep the Buffer for as long as its views are used",
                                      "A View does not own its memory. The Buffer was destroyed, assigned "
                                      "to, moved from or released. Work that "
                                      "was queued before then is safe; nothing more can be queued."};

inline constexpr Rule kViewInvalid{
    "view-invalid", Severity::error, "a view or an index does not fit its buffer",
    "check the offset, the count and the element type against the buffer",
    "A view must lie within its buffer and be aligned for its elements, and an index must lie within its "
    "view. Only a pinned buffer's elements can be reached from the host without a copy."};

inline constexpr Rule kCopyMismatch{
    "copy-mismatch", Severity::error, "the two ends of a copy differ in size or overlap",
    "take a subview of the longer end, and copy overlapping ranges through another buffer",
    "A copy moves the whole of its source into the whole of its destination, so that neither an overrun "
    "nor a part left unwritten can pass unnoticed. The driver leaves the result of an overlapping copy "
    "undefined."};

inline constexpr Rule kSizeOverflow{
    "size-overflow", Severity::error, "a size is larger than any memory",
    "look for a negative or uninitialised count",
    "A count times the size of its element, or the sum of a record's fields, is more than can be addressed."};

inline constexpr Rule kLayoutInvalid{
    "layout-invalid", Severity::error, "a layout cannot be declared in CUDA C++",
    "give each record a field, each array an element, and each field an identifier of its own",
    "Names become source text, so each must be an ASCII identifier that is neither a keyword nor reserved. "
    "C++ has no empty array, and gives an empty record a size that C and NumPy do not."};

inline constexpr Rule kFieldMismatch{"field-mismatch", Severity::error,
                                     "a path leads to no field, or to one of another type",
                                     "check the path and the type against the layout",
                                     "A path is written as in C, with dots and indices in brackets. A field "
                                     "is read and written as its own type "
                                     "only, so that no value is silently rounded or cut short."};

inline constexpr Rule kArgumentMismatch{
    "argument-mismatch", Severity::error, "a launch's arguments are not the kernel's in number or size",
    "pass one argument for each parameter, of the parameter's own type",
    "The driver takes the number and sizes from the kernel, and would read past what it was given. A common "
    "cause is an int for a size_t, or a double for a float. Types of one size cannot be told apart."};

inline constexpr Rule kKernelNotFound{
    "kernel-not-found", Severity::error, "a module has no kernel of that name",
    "declare the kernel extern \"C\", or give its mangled name",
    "Kernels are looked up by their symbols. A template has one only where it is instantiated."};

inline constexpr Rule kImageInvalid{
    "image-invalid", Severity::error, "the bytes given as a module are not code that can be loaded",
    "give a cubin, a fatbin or PTX, as Compiler makes them",
    "The bytes are of no known kind, or the driver rejected them. The finding has the driver's log, if any."};

inline constexpr Rule kDeadlinePassed{
    "deadline-passed", Severity::error, "work on a stream did not finish in the time allowed",
    "look for a loop with no end, or a barrier that not every thread reaches",
    "The work goes on, and may be waited for again. Until it finishes, no destructor waits for it: what "
    "cannot be released without waiting is kept, if need be until the process ends."};

inline constexpr Rule kCompileFailed{
    "compile-failed", Severity::error, "a compiler rejected its source or options",
    "see the compiler's log in the finding",
    "The compiler reported an ordinary error, or the request names no architecture that it could be given."};

inline constexpr Rule kCudaUnavailable{
    "cuda-unavailable", Severity::error, "the driver, a device or a compiler cannot be used",
    "install what is missing, and set CUDA_HOME if the toolkit is in an unusual place",
    "NVIDIA's libraries are opened when they are first needed. A Context needs a device and a driver for "
    "CUDA 12.4 or later. A Compiler needs a toolkit of CUDA 12 or 13, and usable ROLLCAGE_* variables."};

inline constexpr const Rule* kLibraryRules[] = {&kBufferReleased,   &kViewInvalid,    &kCopyMismatch,
                                                &kSizeOverflow,     &kLayoutInvalid,  &kFieldMismatch,
                                                &kArgumentMismatch, &kKernelNotFound, &kImageInvalid,
                                                &kDeadlinePassed,   &kCompileFailed,  &kCudaUnavailable};

}  // namespace rollcage::findings
