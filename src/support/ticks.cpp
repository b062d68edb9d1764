#include "support/ticks.hpp"

#include <chrono>

namespace rollcage::support {
namespace {

struct Reading {
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  uint64_t count = ticks();
};

const Reading kAtLoad;

double seconds_per_tick() {
  Reading now;
  while (now.time - kAtLoad.time < std::chrono::microseconds(200)) now = {};
  return std::chrono::duration<double>(now.time - kAtLoad.time).count() /
         static_cast<double>(now.count - kAtLoad.count);
}

}  // namespace

double seconds_between(uint64_t from, uint64_t to) {
  return static_cast<double>(static_cast<int64_t>(to - from)) * seconds_per_tick();
}

}  // namespace rollcage::support
