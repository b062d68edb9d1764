#pragma once

#include <functional>
#include <string>

#include "rules/evidence.hpp"

// Who holds a device's memory when a call has found none.
namespace rollcage::rules {

struct Shortage {
  std::string call;
  uint64_t wanted = 0;  // 0 if the call does not say
  uint64_t tick = 0;
  int device = 0;
  std::vector<tracker::Block> blocks;  // the live ones

  uint64_t total = 0;  // 0 if that is not known
  uint64_t free = 0;
  uint64_t stack_bytes = 0;  // for each of the threads that the device can hold
  uint64_t resident_threads = 0;
  uint64_t idle_in_pools = 0;  // the driver's
  uint64_t for_guarding = 0;
  std::optional<uint64_t> own;                        // all that the process holds
  std::vector<std::pair<unsigned, uint64_t>> others;  // by pid

  // Memory among the blocks that a framework has free.
  struct Cached {
    std::string framework;
    uint64_t address;  // 0 if that is not known
    uint64_t size;
  };
  std::vector<Cached> cached;
};

// `line_of` is equal for the sites of one line of the user's.
Finding out_of_memory(const Shortage& shortage, const tracker::MemoryHistory& history,
                      const std::function<std::string(uint64_t site)>& line_of);

}  // namespace rollcage::rules
