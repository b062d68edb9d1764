#include "rules/out_of_memory.hpp"

#include <fmt/core.h>

#include <set>

#include "findings/catalogue/memory.hpp"
#include "support/text.hpp"
#include "support/ticks.hpp"

namespace rollcage::rules {
namespace {

using support::describe_size;

constexpr size_t kLinesShown = 6;
constexpr size_t kTimesKept = 60;

struct Holder {
  std::string line;
  uint64_t site = 0;
  uint64_t bytes = 0;
  uint64_t count = 0;
  uint64_t oldest = UINT64_MAX;
  uint64_t newest = 0;

  void add(const Holder& other) {
    site = other.site;
    bytes += other.bytes;
    count += other.count;
    oldest = std::min(oldest, other.oldest);
    newest = std::max(newest, other.newest);
  }
};

// The bytes of each block that are not cached, in the blocks' order, which is that of their addresses.
std::vector<uint64_t> bytes_in_use(const Shortage& shortage) {
  std::vector<uint64_t> used;
  used.reserve(shortage.blocks.size());
  for (const tracker::Block& block : shortage.blocks) used.push_back(block.size);
  for (const Shortage::Cached& cached : shortage.cached) {
    const uint64_t end = cached.address + cached.size;
    for (auto block = std::ranges::upper_bound(shortage.blocks, cached.address, {}, &tracker::Block::end);
         cached.address != 0 && block != shortage.blocks.end() && block->base < end; ++block) {
      uint64_t& bytes = used[block - shortage.blocks.begin()];
      bytes -= std::min(bytes, std::min(end, block->end()) - std::max(cached.address, block->base));
    }
  }
  return used;
}

std::string counted(uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", support::with_commas(count), thing, count == 1 ? "" : "s");
}

class Account {
 public:
  Account(const Shortage& shortage, const tracker::MemoryHistory& history,
          const std::function<std::string(uint64_t)>& line_of)
      : shortage_(shortage), history_(history), line_of_(line_of) {}

  Finding write() && {
    add_lines();
    add_caches();
    add_rest();
    if (history_.began() != 0)
      finding_.history_seconds = support::seconds_between(history_.began(), shortage_.tick);
    return std::move(finding_);
  }

 private:
  std::string headline() const {
    const std::string wanted = shortage_.wanted ? " for " + describe_size(shortage_.wanted) : "";
    const std::string room = shortage_.total == 0
                                 ? ""
                                 : fmt::format(", which has {} free of {}", describe_size(shortage_.free),
                                               describe_size(shortage_.total));
    return fmt::format("{} found no room{} on GPU {}{}", shortage_.call, wanted, shortage_.device, room);
  }

  std::string describe(const Holder& holder) const {
    const auto age = [&](uint64_t tick) {
      return support::describe_duration(support::seconds_between(tick, shortage_.tick));
    };
    const std::string ages = age(holder.newest) == age(holder.oldest) ? "" : age(holder.newest) + " to ";
    return fmt::format("{} in {}, {}{} old", describe_size(holder.bytes), counted(holder.count, "block"),
                       ages, age(holder.oldest));
  }

  void add_history(uint64_t now, const std::function<bool(uint64_t)>& is_chosen) {
    std::vector<uint64_t>& values = finding_.details.back().history;
    values = history_.series(shortage_.device, is_chosen, kTimesKept, shortage_.tick);
    values.push_back(now);
  }

  void add_lines() {
    const std::vector<uint64_t> used = bytes_in_use(shortage_);
    std::map<std::string, Holder> by_line;
    std::map<std::string, uint64_t> taken;  // with what is cached, as the history has it
    for (size_t index = 0; index < used.size(); ++index) {
      const tracker::Block& block = shortage_.blocks[index];
      const std::string line = line_of_(block.created.site);
      tracked_ += block.size;
      taken[line] += block.size;
      if (used[index] == 0) continue;
      by_line[line].line = line;
      by_line[line].add({"", block.created.site, used[index], 1, block.created.tick, block.created.tick});
    }
    std::vector<Holder> holders;
    holders.reserve(by_line.size());
    for (auto& [line, holder] : by_line) holders.push_back(std::move(holder));
    std::ranges::sort(holders, std::greater(), &Holder::bytes);

    std::set<std::string> shown;
    uint64_t not_shown = tracked_;
    Holder rest;
    for (const Holder& holder : holders) {
      if (shown.size() == kLinesShown) {
        rest.add(holder);
        continue;
      }
      finding_.add(shown.empty() ? "in use" : "", describe(holder) + ", made", holder.site);
      add_history(taken[holder.line],
                  [&](uint64_t site) { return site != 0 && line_of_(site) == holder.line; });
      shown.insert(holder.line);
      not_shown -= taken[holder.line];
    }
    const auto is_other = [&](uint64_t site) { return site == 0 || !shown.contains(line_of_(site)); };
    if (rest.count > 0) {
      finding_.add("", fmt::format("{}, made at {}", describe(rest),
                                   counted(holders.size() - shown.size(), "other line")));
    } else {
      finding_.add(shown.empty() ? "in use" : "",
                   shown.empty() ? "nothing that the program has allocated" : "nothing else");
    }
    add_history(not_shown, is_other);
  }

  void add_caches() {
    std::map<std::string, std::pair<uint64_t, bool>> by_framework;
    for (const Shortage::Cached& cached : shortage_.cached) {
      auto& [bytes, is_apart] = by_framework[cached.framework];
      is_apart = cached.address != 0;
      // A framework lists the ranges of all devices.
      const auto block = std::ranges::upper_bound(shortage_.blocks, cached.address, {}, &tracker::Block::end);
      if (!is_apart || (block != shortage_.blocks.end() && block->base <= cached.address))
        bytes += cached.size;
    }
    const char* label = "cached";
    for (const auto& [framework, cache] : by_framework) {
      if (cache.first == 0) continue;
      finding_.add(std::exchange(label, ""),
                   fmt::format("{}{} is free in {}'s pool", describe_size(cache.first),
                               cache.second ? " more" : " of that", framework));
    }
    if (shortage_.idle_in_pools > 0)
      finding_.add(std::exchange(label, ""),
                   describe_size(shortage_.idle_in_pools) + " more is free in the driver's pools");
    if (shortage_.for_guarding > 0)
      finding_.add("guards",
                   describe_size(shortage_.for_guarding) + " is slack and freed arrays, for --guard-memory");
  }

  void add_rest() {
    const uint64_t local = shortage_.stack_bytes * shortage_.resident_threads;
    if (local > 0) {
      finding_.add("local", fmt::format("{} is kernels' local memory: {} for each of {} threads",
                                        describe_size(local), support::exact_size(shortage_.stack_bytes),
                                        support::with_commas(shortage_.resident_threads)));
    }
    if (shortage_.total == 0) return;
    const auto less = [](uint64_t from, uint64_t part) { return describe_size(from - std::min(from, part)); };
    const uint64_t known = tracked_ + local + shortage_.idle_in_pools + shortage_.for_guarding;
    const uint64_t taken = shortage_.total - shortage_.free;
    if (!shortage_.own && known > 0) {
      finding_.add("others", less(taken, known) + " is other processes', and this one's contexts and code");
      return;
    }
    if (shortage_.own)
      finding_.add("driver", less(*shortage_.own, known) + " is contexts, code and rounding to pages");
    std::vector<std::string> processes;
    for (const auto& [pid, bytes] :
         std::span(shortage_.others).first(std::min<size_t>(shortage_.others.size(), 4)))
      processes.push_back(fmt::format("{} in process {}", describe_size(bytes), pid));
    finding_.add("others", less(taken, shortage_.own.value_or(0)) + " is other processes'" +
                               (processes.empty() ? "" : ": " + support::join(processes, ", ")));
  }

  const Shortage& shortage_;
  const tracker::MemoryHistory& history_;
  const std::function<std::string(uint64_t)>& line_of_;
  Finding finding_{findings::kOutOfMemory, headline()};
  uint64_t tracked_ = 0;
};

}  // namespace

Finding out_of_memory(const Shortage& shortage, const tracker::MemoryHistory& history,
                      const std::function<std::string(uint64_t site)>& line_of) {
  return Account(shortage, history, line_of).write();
}

}  // namespace rollcage::rules
