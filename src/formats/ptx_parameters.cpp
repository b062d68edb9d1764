#include "formats/ptx_parameters.hpp"

#include "formats/ptx_tokens.hpp"

namespace rollcage::formats {

PtxParameters::PtxParameters(const PtxFunction& kernel) {
  for (const PtxVariable& parameter : kernel.parameters)
    indices_.emplace(parameter.name, &parameter - kernel.parameters.data());
}

std::optional<ParameterSlot> PtxParameters::loaded_by(const PtxInstruction& instruction) const {
  if (instruction.opcode != "ld" || !instruction.has(".param") || instruction.operands.empty())
    return std::nullopt;
  PtxTokens tokens(instruction.operands.back());
  tokens.accept("[");
  const auto index = indices_.find(tokens.next());
  const std::optional<uint64_t> offset = tokens.accept("+") ? ptx_integer(tokens.next()) : 0;
  if (index == indices_.end() || !offset || *offset >= (1U << 31) || !tokens.accept("]")) return std::nullopt;
  return ParameterSlot{index->second, static_cast<uint32_t>(*offset)};
}

}  // namespace rollcage::formats
