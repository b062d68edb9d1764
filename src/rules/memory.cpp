#include "rules/memory.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "formats/bytes.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

using support::Access;
using support::Reach;
using tracker::Block;
using tracker::Memory;

bool on_host(const Block& block) {
  return block.memory == Memory::pinned || block.memory == Memory::registered;
}

std::string_view verb(Access access) {
  return access == Access::write ? "write" : "read";
}

std::string_view describe(Reach::Obstacle obstacle) {
  switch (obstacle) {
    case Reach::Obstacle::no_access: return "protected against all access";
    case Reach::Obstacle::read_only: return "read-only";
    case Reach::Obstacle::end_of_file: return "past the end of its mapped file";
    default: return "not mapped";
  }
}

void add_region(Finding& finding, const RegionUse& use) {
  const Region& region = use.region;
  std::string text = fmt::format("{:#x}, {}", region.address, support::exact_size(region.extent()));
  if (region.rows > 1)
    text += fmt::format(": {} rows of {} at a pitch of {}", region.rows, region.width, region.pitch);
  if (region.slices > 1) text += fmt::format(", in {} slices {} apart", region.slices, region.slice_pitch);
  finding.add(use.access == Access::write ? "target" : "source", text);
}

// The first byte of a row that is at or after `offset`, or the extent if there is none.
uint64_t next_in_row(const Region& region, uint64_t offset) {
  const uint64_t slice = region.slices > 1 ? std::min(offset / region.slice_pitch, region.slices - 1) : 0;
  const uint64_t in_slice = offset - slice * region.slice_pitch;
  const uint64_t row = region.rows > 1 ? std::min(in_slice / region.pitch, region.rows - 1) : 0;
  if (in_slice - row * region.pitch < region.width) return offset;
  if (row + 1 < region.rows) return formats::multiply_add(row + 1, region.pitch, slice * region.slice_pitch);
  return slice + 1 < region.slices ? formats::multiply_add(slice + 1, region.slice_pitch, 0)
                                   : region.extent();
}

}  // namespace

std::optional<Obstacle> find_obstacle(const Region& region, Access access, const Reach& whole) {
  // The driver rejects rows that overlap, and they have no gaps to step over.
  const bool overlapping =
      (region.rows > 1 && region.pitch == 0) || (region.slices > 1 && region.slice_pitch == 0);
  const uint64_t extent = region.extent();
  uint64_t offset = 0;
  for (Reach reach = whole; !reach.whole();) {
    const uint64_t blocked = offset + reach.bytes;
    offset = overlapping ? blocked : next_in_row(region, blocked);
    if (offset == blocked) return Obstacle{region.address + blocked, reach.obstacle};
    if (offset >= extent) break;
    const uint64_t row = region.address + offset;
    reach = support::within_files(row, support::reach(row, extent - offset, access));
  }
  return std::nullopt;
}

Finding unreachable_host_range(const RegionUse& use, const Obstacle& obstacle) {
  Finding finding(findings::kHostRangeInvalid, fmt::format("{} would {} host memory that is {}", use.call,
                                                           verb(use.access), describe(obstacle.kind)));
  add_region(finding, use);
  const uint64_t usable = obstacle.address - use.region.address;
  finding.add("stops at",
              usable == 0 ? "its first byte"
                          : fmt::format("{:#x}, after {}", obstacle.address, support::exact_size(usable)));
  finding.object = use.region.address;
  return finding;
}

Finding unreadable_argument(std::string_view call, std::string_view parameter, uint64_t address,
                            uint64_t size) {
  Finding finding(findings::kHostRangeInvalid,
                  fmt::format("{} cannot read its argument {}", call, parameter));
  return finding.add("argument", fmt::format("{} = {:#x}, of which it needs {}", parameter, address,
                                             support::exact_size(size)));
}

Finding ended_block(std::string_view call, uint64_t address, const Block& block) {
  Finding finding(on_host(block) ? findings::kPinnedMemoryFreed : findings::kDeviceMemoryFreed,
                  fmt::format("{} was given {} that has been freed", call, name(block.memory)));
  if (address != block.base)
    finding.add("address",
                fmt::format("{:#x}, {} into the block", address, support::exact_size(address - block.base)));
  add_history(finding, block);
  return finding;
}

Finding replaced_registration(const RegionUse& use, uint64_t address, const Block& block) {
  const bool mapped = support::reach(address, 1, Access::read).obstacle != Reach::Obstacle::unmapped;
  Finding finding(findings::kRegisteredMemoryReplaced,
                  fmt::format("{} would {} registered memory that has been {}", use.call, verb(use.access),
                              mapped ? "replaced by another mapping" : "unmapped"));
  add_region(finding, use);
  finding.add("changed", fmt::format("at {:#x}; the driver still holds the old pages", address));
  add_history(finding, block);
  return finding;
}

Verdict check_overrun(const RegionUse& use, const tracker::Blocks& blocks) {
  auto block = blocks.find(use.region.address);
  if (!block || block->ended) return std::nullopt;
  const uint64_t end = formats::multiply_add(1, use.region.address, use.region.extent());
  // Mappings that lie end to end can be used as one.
  while (block->memory == Memory::mapped && block->end() < end) {
    const auto next = blocks.find(block->end());
    if (!next || next->ended || next->memory != Memory::mapped) break;
    block = next;
  }
  if (end <= block->end()) return std::nullopt;
  Finding finding(on_host(*block) ? findings::kHostRangeInvalid : findings::kDeviceRangeInvalid,
                  fmt::format("{} would {} {} past the end of its {}", use.call, verb(use.access),
                              support::exact_size(end - block->end()), name(block->memory)));
  add_region(finding, use);
  add_history(finding, *block);
  return finding;
}

Finding not_device_memory(const RegionUse& use) {
  const uint64_t address = use.region.address;
  const std::string_view side = use.access == Access::write ? "target" : "source";
  Finding finding =
      support::readable(reinterpret_cast<const void*>(address), 1)
          ? Finding(findings::kCopyDirection,
                    fmt::format("{} was given host memory as its device {}", use.call, side))
          : Finding(findings::kDeviceRangeInvalid,
                    fmt::format("{} was given {} as its device {}", use.call,
                                address == 0 ? "a null pointer" : "an address in no allocation", side));
  add_region(finding, use);
  return finding;
}

Verdict check_free(std::string_view call, uint64_t address, const tracker::Tracker& tracker) {
  auto block = tracker.device.find(address);
  if (const auto host = tracker.host.find(address); host && (!block || block->ended)) block = host;
  if (block && block->ended) return ended_block(call, address, *block);
  if (!block) {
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
