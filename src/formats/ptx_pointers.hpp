#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ptx.hpp"
#include "formats/ptx_instruction.hpp"
#include "formats/ptx_parameters.hpp"

namespace rollcage::formats {

// In order, the 8-byte slots that the kernel's own body uses as the base address of a global or generic load,
// store or atomic. A value that might as well be an index is left out, and so is a pointer that another
// argument can switch off. The access may still be a conditional one. At most the first 64 are found.
std::vector<ParameterSlot> dereferenced_parameters(const PtxFunction& kernel);

// One of those loads, stores and atomics.
struct PointerAccess {
  ParameterSlot slot;
  size_t block = 0;  // as PtxBlocks numbers them
  PtxGuard guard;
};
std::vector<PointerAccess> pointer_accesses(const PtxFunction& kernel);

// What a launch must supply. It outlives the text that it was read from.
struct KernelSignature {
  struct Parameter {
    uint64_t size = 0;
    uint64_t alignment = 1;
  };
  std::vector<Parameter> parameters;
  std::vector<ParameterSlot> dereferenced;
  std::string text;  // of the kernel, for PtxReach; empty if nothing is dereferenced
};

// None for PTX that is past a limit.
std::unordered_map<std::string, KernelSignature> kernel_signatures(std::string_view ptx);

}  // namespace rollcage::formats
