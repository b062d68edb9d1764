#pragma once

#include "compile/compilation.hpp"

namespace rollcage::intercept {

// Publishes a compile's findings, each with its job, as made at whatever `site` holds by then.
compile::Reporter reporter_at(const uint64_t& site);

}  // namespace rollcage::intercept
