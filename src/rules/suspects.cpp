#include "rules/suspects.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/host_memory.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

using tracker::Block;
using tracker::PointerArgument;
using tracker::Tracker;

constexpr uint64_t kNearNull = 1 << 20;
constexpr uint64_t kLargePage = 2 << 20;  // to the end of which a block's memory is mapped
constexpr uint64_t kFarthestNamed = uint64_t{64} << 30;

std::optional<Block> block_at(const Tracker& tracker, uint64_t address) {
  const auto block = tracker.device.find(address);
  return block ? block : tracker.host.find(address);
}

std::optional<Block> live_block_at(const Tracker& tracker, uint64_t address) {
  const auto block = block_at(tracker, address);
  return block && !block->ended ? block : std::nullopt;
}

// Whether the pointer leads to no live memory, and the fault is where following it would be.
bool strays_to(const Tracker& tracker, uint64_t pointer, uint64_t address) {
  const auto block = block_at(tracker, pointer);
  if (block && !block->ended) return false;
  if (live_block_at(tracker, pointer - 1)) return false;  // the end of a range
  const uint64_t page = pointer & ~(support::kPageSize - 1);
  if (address < page) return false;
  if (block) return address < block->end();
  const support::Mapping mapping = support::mapping_at(pointer);
  if (!mapping.holds(pointer)) return address < pointer + kLargePage;
  // The driver keeps the addresses of device memory that we do not track, such as a module's, unreadable.
  return address < (mapping.readable ? mapping.end : page + support::kPageSize);
}

const PointerArgument* stray_argument(const Suspect& suspect, uint64_t address, const Tracker& tracker) {
  const PointerArgument* nearest = nullptr;
  for (const PointerArgument& pointer : suspect.pointers) {
    if (strays_to(tracker, pointer.address, address) && (!nearest || pointer.address > nearest->address))
      nearest = &pointer;
  }
  return nearest;
}

// The blocks from which an overrun would first fault at the address: those that lie end to end below it, and
// any that begins just above.
std::optional<std::pair<uint64_t, uint64_t>> run_beside(const Tracker& tracker, uint64_t address) {
  std::optional<std::pair<uint64_t, uint64_t>> run;
  for (uint64_t start = address; start > 2 * kLargePage;) {
    const auto below = tracker.device.live_in(start - 2 * kLargePage, 2 * kLargePage, run ? 1 : SIZE_MAX);
    if (below.empty()) break;
    start = below.front().base;
    run.emplace(start, address);
  }
  const auto above = tracker.device.live_in(address, 2 * kLargePage);
  if (run && !above.empty()) run->second = above.back().end();
  return run;
}

bool points_into(const Suspect& suspect, uint64_t start, uint64_t end) {
  return std::ranges::any_of(suspect.pointers, [&](const PointerArgument& pointer) {
    return pointer.address >= start && pointer.address < end;
  });
}

// "step" of "void solver::step<float>(float*) [with T = float]".
std::string_view plain_name(std::string_view function) {
  constexpr std::string_view kUnnamed[] = {"(anonymous namespace)::", "<unnamed>::"};
  for (const std::string_view scope : kUnnamed) {
    if (const size_t at = function.find(scope); at < function.find_first_of("<(") + 1)
      function.remove_prefix(at + scope.size());
  }
  function = function.substr(0, function.find_first_of("<(["));
  return function.substr(function.find_last_of(": ") + 1);
}

std::string_view asserting_function(std::string_view assertion) {
  const size_t end = assertion.find(": block: [");
  if (end == std::string_view::npos) return {};
  const size_t start = assertion.substr(0, end).find(": ");
  return start == std::string_view::npos ? "" : plain_name(assertion.substr(start + 2, end - start - 2));
}

// If `shown` holds of any suspect, keeps those and the ones that it cannot be known of.
template <class Shown, class Unknown>
bool keep(std::vector<Suspect>& suspects, Shown shown, Unknown unknown) {
  if (std::ranges::none_of(suspects, shown)) return false;
  std::erase_if(suspects, [&](const Suspect& suspect) { return !shown(suspect) && !unknown(suspect); });
  return true;
}

bool is_unknown(const Suspect& suspect) {
  return suspect.kind != Suspect::Kind::copy && suspect.kernel.empty();
}

void narrow_by_address(std::vector<Suspect>& suspects, uint64_t address, bool exact, const Tracker& tracker,
                       const MachineCodeQuery& addresses_are_given) {
  // Arguments clear no kernel that may take a pointer from memory.
  const auto may_have_others = [&](const Suspect& suspect) {
    return suspect.kind != Suspect::Kind::copy &&
           (suspect.partial || !(suspect.addresses_are_given || addresses_are_given(suspect)));
  };
  const auto points_between = [](uint64_t start, uint64_t end) {
    return [=](const Suspect& suspect) { return points_into(suspect, start, end); };
  };
  if (address < kNearNull) {
    keep(
        suspects, [](const Suspect& suspect) { return !suspect.null_pointers.empty(); },
        [&](const Suspect& suspect) {
          return suspect.has_structures || !suspect.zeros.empty() || may_have_others(suspect);
        });
    return;
  }
  const auto strays = [&](const Suspect& suspect) { return stray_argument(suspect, address, tracker); };
  if (keep(suspects, strays, may_have_others)) return;
  if (exact && keep(suspects, points_between(address, address + 1), may_have_others)) return;
  if (const auto block = exact ? live_block_at(tracker, address) : std::nullopt) {
    keep(suspects, points_between(block->base, block->end()), may_have_others);
  } else if (const auto run = exact ? std::nullopt : run_beside(tracker, address)) {
    keep(suspects, points_between(run->first, run->second), may_have_others);
  }
}

std::string beside(const Block& block, uint64_t address) {
  if (block.distance_to(address) == 0) return "inside";
  if (address < block.base) return support::describe_size(block.base - address) + " before the start of";
  return address == block.end() ? "just past the end of"
                                : support::describe_size(address - block.end()) + " past the end of";
}

// The live block that an argument points into and that is closest to the address.
std::pair<const PointerArgument*, std::optional<Block>> nearest_given(const Suspect& culprit,
                                                                      uint64_t address,
                                                                      const Tracker& tracker) {
  std::pair<const PointerArgument*, std::optional<Block>> nearest;
  for (const PointerArgument& pointer : culprit.pointers) {
    const auto block = live_block_at(tracker, pointer.address);
    if (block && block->distance_to(address) <
                     (nearest.second ? nearest.second->distance_to(address) : kFarthestNamed))
      nearest = {&pointer, block};
  }
  return nearest;
}

void add_argument(Finding& finding, const PointerArgument& pointer, std::string_view where) {
  finding.add("argument", fmt::format("{} is {:#x}, {}", pointer.index + 1, pointer.address, where));
}

}  // namespace

void narrow(std::vector<Suspect>& suspects, const Clues& clues, const Tracker& tracker,
            const MachineCodeQuery& addresses_are_given) {
  const bool by_page = clues.address && !clues.exact;
  // The driver has checked a copy's range, so it faults only if that has been freed since.
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return suspect.kind == Suspect::Kind::copy &&
           !(by_page && stray_argument(suspect, *clues.address, tracker));
  });
  if (!clues.kernel.empty())
    keep(
        suspects, [&](const Suspect& suspect) { return suspect.kernel == clues.kernel; }, is_unknown);
  // An assertion names its own function. If that is a kernel, no other can have called it.
  if (const std::string_view function = asserting_function(clues.assertion); !function.empty()) {
    const auto asserts = [&](const Suspect& suspect) {
      return plain_name(support::demangled(suspect.kernel)) == function;
    };
    // A name that is too long to be demangled still spells the function.
    const auto may_assert = [&](const Suspect& suspect) {
      return is_unknown(suspect) || (support::demangled(suspect.kernel).starts_with("_Z") &&
                                     suspect.kernel.find(function) != std::string::npos);
    };
    keep(suspects, asserts, may_assert);
  }
  if (clues.address) narrow_by_address(suspects, *clues.address, clues.exact, tracker, addresses_are_given);
}

void add_address(Finding& finding, const Clues& clues, const Suspect* culprit, const Tracker& tracker) {
  if (!clues.address) return;
  const uint64_t address = *clues.address;
  const auto say = [&](std::string_view where) {
    finding.add("address", fmt::format("{:#x}, {}", address, where));
  };
  if (address < kNearNull) {
    say(address < support::kPageSize ? "null, or within 4 KiB of it" : "a small offset from null");
    if (culprit && culprit->null_pointers.size() == 1)
      finding.add("argument", fmt::format("{} is a null pointer", culprit->null_pointers[0] + 1));
    return;
  }
  const PointerArgument* stray = culprit ? stray_argument(*culprit, address, tracker) : nullptr;
  const auto [given, block] = culprit && !stray ? nearest_given(*culprit, address, tracker)
                                                : decltype(nearest_given({}, 0, tracker))();
  auto there = block_at(tracker, stray ? stray->address : address);
  // A small block may start anywhere in the page that has faulted.
  if (!there && !clues.exact) there = tracker.device.first_in(address, support::kPageSize);
  const bool on_host = !there && support::readable(reinterpret_cast<const void*>(address), 1);
  // An overrun often lands where something else once was.
  const bool overrun = block && block->distance_to(address) <= 2 * kLargePage;
  auto reference = there && !there->ended ? there : block;
  // Unless the kernel has come from another array, and can have had no pointer that we do not know.
  const auto guarded = clues.beside ? live_block_at(tracker, clues.beside) : std::nullopt;
  if (guarded && (!block || culprit->partial || !culprit->addresses_are_given)) reference = guarded;
  if (const auto nearest = reference || stray ? std::nullopt : tracker.device.nearest(address))
    reference =
        nearest->distance_to(address) <= std::max(nearest->size, 2 * kLargePage) ? nearest : std::nullopt;

  if (there && there->ended && !overrun) {
    say("inside a block that had been freed");
    add_history(finding, *there);
  } else if (on_host && !overrun) {
    say("in host memory that the GPU cannot reach");
  } else if (reference && reference->distance_to(address) < kFarthestNamed) {
    finding.add(findings::Detail::Kind::created, "address",
                fmt::format("{:#x}, {} a block of {} made", address, beside(*reference, address),
                            support::describe_size(reference->size)),
                reference->created.site);
    if (reference->created.call) finding.details.back().call = reference->created.call;
    finding.object = reference->base;
    if (given && block->base == reference->base) add_argument(finding, *given, "in that block");
  } else {
    say("in no block that is known");
  }
  if (stray) add_argument(finding, *stray, "which leads there");
}

}  // namespace rollcage::rules
