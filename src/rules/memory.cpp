#include "rules/memory.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "findings/catalogue/process.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::rules {

using tracker::Block;

Finding ended_block(std::string_view call, uint64_t address, const Block& block) {
  Finding finding(block.on_host() ? findings::kPinnedMemoryFreed : findings::kDeviceMemoryFreed,
                  fmt::format("{} was given {} that has been freed", call, name(block.memory)));
  if (address != block.base)
    finding.add("address",
                fmt::format("{:#x}, {} into the block", address, support::exact_size(address - block.base)));
  add_history(finding, block);
  return finding;
}

namespace {

void add_reissued(Finding& finding, const Block& earlier) {
  finding.add(
      "earlier",
      fmt::format("{:#x}, {}, which would fit, was made", earlier.base, support::exact_size(earlier.size)),
      earlier.created.site);
  finding.add(
      "",
      fmt::format("and freed {} earlier by {},",
                  support::describe_duration(support::seconds_between(earlier.ended->tick, support::ticks())),
                  earlier.ended->call),
      earlier.ended->site);
  finding.help =
      "the pointer may be a stale one of that earlier block; look for a second owner, such as a finalizer";
}

}  // namespace

void add_earlier_block(Finding& finding, const Block& block, uint64_t address, uint64_t size,
                       const tracker::Tracker& tracker) {
  if (block.distance_to(address) == 0 && size <= block.end() - address) return;
  if (const auto earlier = (block.on_host() ? tracker.host : tracker.device).find_reissued(address, size))
    add_reissued(finding, *earlier);
}

Finding ended_range(std::string_view call, uint64_t address, uint64_t size, const Block& block,
                    const tracker::Tracker& tracker) {
  Finding finding = ended_block(call, address, block);
  add_earlier_block(finding, block, address, size, tracker);
  return finding;
}

void check_export(Check& check, uint64_t address) {
  if (!check.world.queries.is_in_managed_pool(address)) return;
  Finding finding(findings::kDriverDefect,
                  fmt::format("{} would crash on a block of a managed pool", check.call.name()));
  if (const auto block = check.world.tracker.device.find(address)) add_history(finding, *block);
  finding.help = "managed memory has no DMA-BUF handle; allocate the block with cuMemAlloc or cuMemCreate";
  check.warn_or_refuse(std::move(finding));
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
  if (const auto earlier = tracker.device.find_reissued(address, 1);
      earlier && earlier->base == address && address != block->base)
    add_reissued(finding, *earlier);
  return finding;
}

}  // namespace rollcage::rules
