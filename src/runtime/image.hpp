#pragma once

#include <map>
#include <string>

#include "runtime/context_state.hpp"

namespace rollcage::runtime::detail {

// An image that is safe to hand to the driver: whole, aligned, ended by a NUL, and if PTX, repaired and
// checked. PTX that may crash the driver's JIT has been tried out in a worker.
std::string vetted_image(const ContextState& context, std::string_view image);

// For each kernel, if the image is of one architecture and says.
std::map<std::string, uint64_t, std::less<>> parameter_bytes_in(std::string_view image);

[[noreturn]] void explain_load(CUresult result, const ContextState& context, std::string_view image,
                               std::string_view log);

}  // namespace rollcage::runtime::detail
