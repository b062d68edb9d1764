#include "formats/ptx_switches.hpp"

#include <array>
#include <numeric>
#include <span>
#include <utility>

namespace rollcage::formats {

PtxSwitches::Source PtxSwitches::source_of(std::string_view operand) const {
  if (operand.starts_with('!') || operand.starts_with('-')) operand.remove_prefix(1);
  if (!operand.empty() && operand[0] >= '0' && operand[0] <= '9') return Source::constant;
  const auto known = registers_.find(operand);
  return known == registers_.end() ? Source::other : known->second;
}

bool PtxSwitches::is_switch(std::string_view predicate) const {
  return source_of(predicate) >= Source::order;
}

PtxSwitches::Source PtxSwitches::source_of_result(const PtxInstruction& instruction) const {
  constexpr std::array<std::string_view, 13> kPassOn{"mov", "cvt",  "cvta", "and", "or",   "xor", "not",
                                                     "bfe", "prmt", "shl",  "shr", "selp", "setp"};
  if (instruction.opcode == "ld") return instruction.has(".param") ? Source::arguments : Source::other;
  const bool adds = instruction.opcode == "add";
  if (!adds && std::ranges::count(kPassOn, instruction.opcode) == 0) return Source::other;
  Source least = Source::equality;
  Source most = Source::other;
  for (const std::string_view operand : std::span(instruction.operands).subspan(1)) {
    const Source source = source_of(operand);
    least = std::min(least, source);
    most = std::max(most, source);
  }
  const bool compares = instruction.opcode == "setp";
  if (most >= Source::order && (compares || instruction.has(".pred"))) return most;
  if (least == Source::other || most < Source::arguments) return Source::other;
  if (adds || most == Source::sum) return compares ? Source::order : Source::sum;
  if (!compares) return Source::arguments;
  return instruction.has_any({".eq", ".ne", ".equ", ".neu"}) ? Source::equality : Source::order;
}

void PtxSwitches::add(const PtxInstruction& instruction, size_t block) {
  if (instruction.branches()) {
    guards_.resize(block);
    guards_.push_back(source_of(instruction.guard.predicate));
    return;
  }
  if (instruction.operands.empty()) return;
  const Source source = source_of_result(instruction);
  instruction.for_each_result([&](std::string_view result) {
    if (source == Source::other) {
      registers_.erase(result);
    } else {
      registers_[result] = source;
    }
  });
}

// A block's bits only ever grow, 64 times at the most.
uint64_t PtxSwitches::reached_either_way(const PtxBlocks& blocks, std::vector<uint64_t> bits) const {
  const size_t nowhere = blocks.size();
  bits.resize(nowhere + 1);
  std::vector<PtxBlocks::Exits> successors;
  std::vector<std::vector<size_t>> predecessors(nowhere + 1);
  for (size_t index = 0; index < nowhere; ++index) {
    const auto [next, target] = successors.emplace_back(blocks.exits(index));
    predecessors[next].push_back(index);
    predecessors[target].push_back(index);
  }
  std::vector<size_t> pending(nowhere);
  std::iota(pending.begin(), pending.end(), 0);
  while (!pending.empty()) {
    const size_t index = pending.back();
    pending.pop_back();
    const auto [next, target] = successors[index];
    const bool switched =
        index < guards_.size() &&
        guards_[index] >= (index < blocks.end_of_loops() ? Source::equality : Source::order);
    const uint64_t grown = bits[index] | (switched ? bits[next] & bits[target] : bits[next] | bits[target]);
    if (std::exchange(bits[index], grown) != grown)
      pending.insert(pending.end(), predecessors[index].begin(), predecessors[index].end());
  }
  return bits[0];
}

}  // namespace rollcage::formats
