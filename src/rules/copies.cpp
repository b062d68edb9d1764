#include "rules/copies.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "rules/captures.hpp"
#include "rules/handles.hpp"
#include "rules/memory.hpp"
#include "rules/overruns.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

using support::Access;
using support::Reach;
using tracker::Block;
using tracker::Memory;
using Space = Side::Space;

struct RegionUse {
  std::string_view call;
  Region region;
  Access access;
};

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

// The first byte that the CPU could not touch. What lies between rows does not count.
struct Obstacle {
  uint64_t address;
  Reach::Obstacle kind;
};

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

Verdict check_overrun(const RegionUse& use, const tracker::Blocks& blocks, const tracker::Tracker& tracker) {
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
  Finding finding(block->on_host() ? findings::kHostRangeInvalid : findings::kDeviceRangeInvalid,
                  fmt::format("{} would {} {} past the end of its {}", use.call, verb(use.access),
                              support::exact_size(end - block->end()), name(block->memory)));
  add_region(finding, use);
  add_history(finding, *block);
  add_earlier_block(finding, *block, use.region.address, use.region.extent(), tracker);
  return finding;
}

// The region should be on the device, and the driver knows no allocation there.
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

Verdict check_registered(const RegionUse& use, const Block& block, const World& world) {
  const uint64_t size = std::min(use.region.extent(), block.end() - use.region.address);
  const auto replaced = world.tracker.locked.find(block.base).replaced(use.region.address, size);
  // The registration may have ended unseen.
  if (!replaced || world.queries.is_unknown_address(*replaced)) return std::nullopt;
  return replaced_registration(use, *replaced, block);
}

// A small pinned block is part of a larger mapping that the driver keeps, so it stays writable when it is
// freed.
bool is_kept_by_driver(const Block& freed, uint64_t address) {
  return freed.backing != 0 &&
         support::query_mapping(address).value_or(support::Mapping{}).inode == freed.backing;
}

std::optional<Obstacle> find_host_obstacle(const RegionUse& use, const Reach& reach, const Queries& queries) {
  // The driver takes device memory for host memory too, whatever the call's name says.
  if (reach.whole() || !queries.is_unknown_address(use.region.address)) return std::nullopt;
  return find_obstacle(use.region, use.access, reach);
}

// For a range that is neither pinned nor registered, and is in a file or not all there.
[[gnu::cold]] Verdict check_doubtful_range(const RegionUse& use, Reach reach, std::optional<Block> block,
                                           const World& world) {
  const uint64_t address = use.region.address;
  if (block && block->memory != Memory::pinned) block.reset();
  if (reach.in_file && !world.thread.is_live_device_memory(address)) {
    if (reach.whole() && block && is_kept_by_driver(*block, address) &&
        world.queries.is_unknown_address(address))
      return ended_block(use.call, address, *block);
    reach = support::within_files(address, reach);
  }
  const auto obstacle = find_host_obstacle(use, reach, world.queries);
  if (!obstacle) return std::nullopt;
  if (!block) block = world.tracker.device.find(address);
  if (block && block->ended && obstacle->address == address)
    return ended_range(use.call, address, use.region.extent(), *block, world.tracker);
  return unreachable_host_range(use, *obstacle);
}

Verdict explain_side(std::string_view call, const Side& side, Access access, const World& world) {
  const RegionUse use{call, side.region, access};
  const uint64_t address = side.region.address;
  if (side.region.extent() == 0) return std::nullopt;
  for (const tracker::Blocks* blocks : {&world.tracker.device, &world.tracker.host}) {
    if (Verdict verdict = check_overrun(use, *blocks, world.tracker)) return verdict;
  }
  if (side.space != Space::device || !world.queries.is_unknown_address(address)) return std::nullopt;
  const auto block = world.tracker.device.find(address);
  if (block && block->ended && !support::readable(reinterpret_cast<const void*>(address), 1))
    return ended_range(call, address, side.region.extent(), *block, world.tracker);
  return block && !block->ended ? std::nullopt : Verdict(not_device_memory(use));
}

Verdict check_later_side(std::string_view node, const Side& side, Access access, uint64_t accepted,
                         const World& world) {
  const uint64_t address = side.region.address;
  const tracker::Tracker& tracker = world.tracker;
  if (side.region.extent() == 0) return std::nullopt;
  const auto block = tracker.device.find(address);
  if (!block && tracker.of_graphs.find(address)) return std::nullopt;
  if (block && !block->ended) {
    // Another block has taken its address, or a mapping beyond the first has gone.
    return block->created.tick > accepted || block->memory == Memory::mapped
               ? check_overrun({node, side.region, access}, tracker.device, tracker)
               : std::nullopt;
  }
  if (side.may_be_on_host()) return check_cpu_access(node, side, access, world);
  const auto ended = block ? block : tracker.host.find(address);
  const bool is_gone = ended && ended->ended && world.queries.is_unknown_address(address);
  return is_gone ? Verdict(ended_block(node, address, *ended)) : std::nullopt;
}

}  // namespace

Verdict check_cpu_access(std::string_view call, const Side& side, Access access, const World& world) {
  const uint64_t address = side.region.address;
  const uint64_t extent = side.region.extent();
  if (extent == 0 || (side.space == Space::unified && world.thread.is_live_device_memory(address)))
    return std::nullopt;
  const auto block = world.tracker.host.find(address);
  if (block && !block->ended) {
    if (block->memory == Memory::pinned) return std::nullopt;
    return check_registered({call, side.region, access}, *block, world);
  }
  if (!block && access == Access::read && support::is_short_and_readable(address, extent))
    return std::nullopt;
  const Reach reach = support::reach(address, extent, access);
  if (reach.whole() && !reach.in_file) [[likely]]
    return std::nullopt;
  return check_doubtful_range({call, side.region, access}, reach, block, world);
}

Verdict check_host_range(std::string_view call, const Region& region, Access access, const Queries& queries) {
  if (region.extent() == 0) return std::nullopt;
  const RegionUse use{call, region, access};
  const Reach reach =
      support::within_files(region.address, support::reach(region.address, region.extent(), access));
  const auto obstacle = find_host_obstacle(use, reach, queries);
  return obstacle ? Verdict(unreachable_host_range(use, *obstacle)) : std::nullopt;
}

bool check_arrays(Check& check, const Transfer& transfer) {
  const auto passes = [&](const Side& side, const char* name) {
    return side.space != Space::array || check_handle(check, Kind::array, side.region.address, name);
  };
  return passes(transfer.target, "dstArray") && passes(transfer.source, "srcArray");
}

bool check_transfer(Check& check, const Transfer& transfer) {
  if (!check_arrays(check, transfer)) return false;
  const auto stays_inside = [&](const Side& side, Access access) {
    Verdict verdict = check.world.queries.is_guarded(side.region.address)
                          ? check_guarded_range(check.call.name(), side.region, access, check.world)
                          : std::nullopt;
    return !verdict || check.warn_or_refuse(std::move(*verdict));
  };
  if (check.world.queries.guards_memory &&
      !(stays_inside(transfer.target, Access::write) && stays_inside(transfer.source, Access::read)))
    return false;
  // A captured copy touches nothing until its graph runs.
  if (check.world.tracker.captures.holds(check.call.stream)) return true;
  const auto passes = [&](const Side& side, Access access) {
    if (!side.may_be_on_host()) return true;
    Verdict verdict = check_cpu_access(check.call.name(), side, access, check.world);
    return !verdict ||
           (!may_be_captured(check.call, check.world) && check.warn_or_refuse(std::move(*verdict)));
  };
  return passes(transfer.target, Access::write) && passes(transfer.source, Access::read);
}

Verdict check_later_transfer(std::string_view node, const Transfer& transfer, uint64_t accepted,
                             const World& world) {
  if (Verdict verdict = check_later_side(node, transfer.target, Access::write, accepted, world))
    return verdict;
  return check_later_side(node, transfer.source, Access::read, accepted, world);
}

Verdict explain_transfer(const CallFacts& call, const World& world, const Transfer& transfer) {
  if (call.result != CUDA_ERROR_INVALID_VALUE) return std::nullopt;
  if (Verdict verdict = explain_side(call.name(), transfer.target, Access::write, world)) return verdict;
  return explain_side(call.name(), transfer.source, Access::read, world);
}

bool is_pageable(const Side& side, const World& world) {
  if (!side.may_be_on_host()) return false;
  const auto pinned = world.tracker.host.find(side.region.address);
  return (!pinned || pinned->ended) && !world.thread.is_live_device_memory(side.region.address);
}

}  // namespace rollcage::rules
