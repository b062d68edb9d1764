#pragma once

#include "compile/compilation.hpp"

namespace rollcage::intercept {

// Publishes a finding with its job. A repair is announced only once in a process.
void report_compile(findings::Finding finding, const compile::Job& job, uint64_t site);

}  // namespace rollcage::intercept
