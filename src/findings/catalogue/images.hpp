#pragma once

#include "findings/rule.hpp"

namespace rollcage::findings {

inline constexpr Rule kImageTruncated{
    "image-truncated", Severity::error, "a cubin or fatbin is shorter than its headers say",
    "read the whole file in binary mode, and check any cache that it came from",
    "The loaders take no length: they trust the image's headers and would read past the end of the memory "
    "or file that holds it. The call is refused."};

inline constexpr Rule kPtxUnterminated{"ptx-unterminated", Severity::error,
                                       "PTX text runs to the end of readable memory with no NUL",
                                       "end the text with a NUL byte",
                                       "The driver finds the end of PTX by its NUL. A mapped file or a byte "
                                       "array has none unless one is added. The "
                                       "call is refused."};

inline constexpr Rule kPtxTooNew{
    "ptx-too-new", Severity::error, "PTX comes from a newer toolkit than the driver knows",
    "update the driver, compile with an older toolkit, or ship a cubin for this GPU",
    "Cubins from a newer toolkit of the same major version run on an older driver, but PTX does not, "
    "because the driver has to compile it. The driver's own code is returned."};

inline constexpr Rule kNoCodeForGpu{
    "no-code-for-gpu", Severity::error, "an image holds no code that this GPU can run",
    "compile for this GPU's architecture, or include PTX for an older one",
    "A cubin runs only on its own major architecture, and PTX only on its target and later ones. Code for "
    "a target that ends in 'a' runs on that one chip. The driver's own code is returned. Asking the CUDA "
    "runtime about such a kernel is a normal probe, so its failures are reported only where the program's "
    "symbols show that it was launching the kernel or using one of its variables."};

inline constexpr const Rule* kImageRules[] = {&kImageTruncated, &kPtxUnterminated, &kPtxTooNew,
                                              &kNoCodeForGpu};

}  // namespace rollcage::findings
