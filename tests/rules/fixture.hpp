#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "rules/check.hpp"
#include "support/ticks.hpp"

namespace rollcage::rules {

// A tracker, and answers such as an H100's driver would give. Tests change either.
class RulesTest : public testing::Test {
 protected:
  static constexpr uint64_t kPage = 4096;
  // No address of this process.
  static constexpr uint64_t kOnDevice = uint64_t{0x1234} << 32;

  RulesTest() {
    queries_.version = [] { return 13000; };
    queries_.has_shut_down = [] { return false; };
    queries_.current_context = [] { return 0; };
    queries_.current_device = [] { return 0; };
    queries_.device_attribute = [](CUdevice_attribute, CUdevice) { return 0; };
    queries_.architecture = [](CUdevice) { return 90; };
    queries_.free_memory = [] { return uint64_t{80} << 30; };
    queries_.is_unknown_address = [](uint64_t) { return true; };
    queries_.is_capturing = [](uint64_t) { return false; };
    queries_.kernel_attribute = [](CUfunction_attribute, uint64_t, bool) { return 0; };
  }

  static tracker::Moment now() { return {"cuEarlier", 0, support::ticks()}; }
  static uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
  // The id of the rule, or "".
  static std::string rule_of(const Verdict& verdict) { return verdict ? verdict->rule : ""; }
  static std::string rule_of(const Check& check) {
    return check.findings.empty() ? "" : check.findings.back().rule;
  }

  // A page that is followed by one that cannot be touched.
  static char* last_page(int protection = PROT_READ | PROT_WRITE) {
    void* start = mmap(nullptr, 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, kPage, protection);
    return static_cast<char*>(start);
  }

  uint64_t make(Kind kind, uint64_t context = 0) {
    const uint64_t handle = address_of(last_page());
    tracker_.objects.add({tracker_.begin_life(now()), kind, handle, context});
    return handle;
  }
  void end(Kind kind, uint64_t handle) { tracker_.end(kind, handle, now(), tracker_.next_serial()); }
  void allocate(uint64_t base, uint64_t size) {
    tracker_.device.add({tracker_.begin_life(now()), tracker::Memory::device, base, size});
  }
  void release(uint64_t base) { tracker_.device.end_range(base, 1, now(), tracker_.next_serial()); }

  tracker::Tracker tracker_;
  tracker::ThreadCache thread_{tracker_};
  Queries queries_;
  World world_{tracker_, thread_, queries_};
  Signature signature_{"cuCall"};
  CallFacts call_{.signature = signature_, .started = support::ticks()};
};

}  // namespace rollcage::rules
