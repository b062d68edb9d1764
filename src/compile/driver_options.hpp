#pragma once

#include <cuda.h>

#include <string>

namespace rollcage::compile {

// Whether a CUjit_option means the same in another process: a number, or a log that can be copied back.
inline bool is_portable_jit_option(unsigned option) {
  const bool addresses = option >= CU_JIT_GLOBAL_SYMBOL_NAMES && option <= CU_JIT_GLOBAL_SYMBOL_COUNT;
  const bool names = option >= CU_JIT_REFERENCED_KERNEL_NAMES && option <= CU_JIT_REFERENCED_VARIABLE_COUNT;
  return option < CU_JIT_NUM_OPTIONS && !addresses && !names;
}

// The output of a Reply whose `size` is the value that the driver left in an option.
inline std::string jit_option_output(unsigned option) {
  return "Option " + std::to_string(option);
}

}  // namespace rollcage::compile
