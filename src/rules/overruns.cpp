#include "rules/overruns.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "rules/memory.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

using tracker::Block;
using tracker::Damage;

std::string outside_of(const Block& array, uint64_t address) {
  return fmt::format("{} an array of {}", address < array.base ? "before the start of" : "past the end of",
                     support::exact_size(array.size));
}

void add_offsets(Finding& finding, std::string label, const Block& array, uint64_t first, uint64_t last) {
  const auto offset = [&](uint64_t address) {
    return address < array.base ? "-" + support::with_commas(array.base - address)
                                : support::with_commas(address - array.base);
  };
  finding.add(std::move(label),
              first == last ? fmt::format("byte {} of the array", offset(first))
                            : fmt::format("bytes {} to {} of the array", offset(first), offset(last)));
}

void add_launches(Finding& finding, const Damage& damage) {
  const char* label = "given to";
  for (const tracker::GivenTo& given : damage.launches) {
    finding.add(
        std::exchange(label, ""),
        fmt::format("{}{}, {}", support::shown_name(given.kernel->name()),
                    given.in_structure ? " (in a structure)" : "", given.captured ? "captured" : "launched"),
        given.site);
  }
  if (damage.has_more_launches) finding.add("", "and to others");
  if (damage.launches.empty()) {
    finding.add(label, fmt::format("no launch{}; a kernel may have loaded its address from memory",
                                   damage.was_intact ? " since it was last found intact" : ""));
  } else {
    if (damage.was_intact) finding.add("", "it was intact before that");
    finding.subject = damage.launches.back().kernel->name();
  }
}

}  // namespace

Finding describe_damage(const Damage& damage) {
  const Block& array = damage.array;
  const bool was_freed = damage.place == Damage::Place::freed;
  Finding finding =
      was_freed ? Finding(findings::kDeviceMemoryFreed,
                          fmt::format("an array of {} was written to after it had been freed",
                                      support::exact_size(array.size)))
                : Finding(findings::kBufferOverrun,
                          fmt::format("{} {} written {}", support::exact_size(damage.count),
                                      damage.count == 1 ? "was" : "were", outside_of(array, damage.first)));
  add_offsets(finding, was_freed ? "within" : "written", array, damage.first, damage.last);
  if (!was_freed) add_launches(finding, damage);
  add_history(finding, array);
  finding.at.id = was_freed ? array.ended->site : array.created.site;
  finding.add(findings::Detail::Kind::noticed, "noticed",
              was_freed ? "by a checksum of the freed array" : "by a pattern around the array");
  finding.outcome = "no other array was changed, and the program goes on";
  return finding;
}

Verdict check_guarded_range(std::string_view call, const tracker::Region& region, support::Access access,
                            const World& world) {
  const uint64_t first = region.address;
  if (region.extent() == 0) return std::nullopt;
  const uint64_t last = formats::multiply_add(1, first, region.extent() - 1);
  const auto there = world.tracker.device.find(first);
  if (there && there->ended) return ended_range(call, first, region.extent(), *there, world.tracker);
  const auto array = there ? there : world.tracker.device.find(world.queries.guarded_array_near(first));
  if (!array || (there && last < array->end())) return std::nullopt;
  const bool writes = access == support::Access::write;
  Finding finding(findings::kBufferOverrun, fmt::format("{} would {} {}", call, writes ? "write" : "read",
                                                        outside_of(*array, there ? last : first)));
  add_offsets(finding, writes ? "target" : "source", *array, first, last);
  add_history(finding, *array);
  add_earlier_block(finding, *array, first, region.extent(), world.tracker);
  return finding;
}

void recast_as_overrun(Finding& fault, uint64_t address, std::string_view doer, std::string_view access,
                       const World& world) {
  const auto array =
      world.queries.is_guarded(fault.object) ? world.tracker.device.find(fault.object) : std::nullopt;
  if (!array || array->ended || array->distance_to(address) == 0) return;
  const std::string_view deed = access == "read" ? "read" : access.empty() ? "went" : "wrote";
  fault.rule = findings::kBufferOverrun.id;
  fault.help = findings::kBufferOverrun.help;
  fault.message = fmt::format("{} {} {}", doer, deed, outside_of(*array, address));
}

}  // namespace rollcage::rules
