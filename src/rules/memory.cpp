#include "rules/memory.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "support/text.hpp"

namespace rollcage::rules {

using tracker::Block;

Finding unreadable_argument(std::string_view call, std::string_view parameter, uint64_t address,
                            uint64_t size) {
  Finding finding(findings::kHostRangeInvalid,
                  fmt::format("{} cannot read its argument {}", call, parameter));
  return finding.add("argument", fmt::format("{} = {:#x}, of which it needs {}", parameter, address,
                                             support::exact_size(size)));
}

Finding ended_block(std::string_view call, uint64_t address, const Block& block) {
  Finding finding(block.on_host() ? findings::kPinnedMemoryFreed : findings::kDeviceMemoryFreed,
                  fmt::format("{} was given {} that has been freed", call, name(block.memory)));
  if (address != block.base)
    finding.add("address",
                fmt::format("{:#x}, {} into the block", address, support::exact_size(address - block.base)));
  add_history(finding, block);
  return finding;
}

Verdict explain_free(const CallFacts& facts, const World& world, uint64_t address) {
  const tracker::Tracker& tracker = world.tracker;
  if (facts.result != CUDA_ERROR_INVALID_VALUE || address == 0 || tracker.captures.holds(facts.stream))
    return std::nullopt;
  const std::string_view call = facts.name();
  auto block = tracker.device.find(address);
  if (const auto host = tracker.host.find(address); host && (!block || block->ended)) block = host;
  if (block && block->ended) return ended_block(call, address, *block);
  if (!block) {
    if (!world.queries.is_unknown_address(address)) return std::nullopt;
    Finding finding(findings::kDeviceRangeInvalid,
                    fmt::format("{} was given an address in no allocation", call));
    return finding.add("address", fmt::format("{:#x}", address));
  }
  Finding finding(findings::kDeviceRangeInvalid,
                  address == block->base ? fmt::format("{} cannot free {}", call, name(block->memory))
                                         : fmt::format("{} was given an address {} into its block", call,
                                                       support::exact_size(address - block->base)));
  add_history(finding, *block);
  return finding;
}

}  // namespace rollcage::rules
