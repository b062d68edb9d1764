#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "formats/ptx.hpp"
#include "formats/ptx_instruction.hpp"

namespace rollcage::formats {

// A place within a kernel's parameters.
struct ParameterSlot {
  uint32_t parameter = 0;
  uint32_t offset = 0;

  auto operator<=>(const ParameterSlot&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A kernel's parameters, by name.
class PtxParameters {
 public:
  explicit PtxParameters(const PtxFunction& kernel);

  // Where the instruction starts to read, if it is an ld.param of one of them.
  std::optional<ParameterSlot> loaded_by(const PtxInstruction& instruction) const;

 private:
  std::unordered_map<std::string_view, uint32_t> indices_;
};

}  // namespace rollcage::formats
