#pragma once

#include "tracker/blocks.hpp"
#include "tracker/captures.hpp"
#include "tracker/objects.hpp"

namespace rollcage::tracker {

// What is alive in one process, and who made or ended it. It holds no rules and calls no driver.
// Every member may be used from any thread.
class Tracker {
 public:
  Objects objects;
  Blocks device;
  Blocks host;      // pinned and registered
  Blocks reserved;  // ranges of addresses, in which blocks are mapped
  Captures captures;

  Life begin_life(const Moment& moment) { return {serial_.fetch_add(1, std::memory_order_relaxed), moment}; }
  // Read this before a call that ends something, and pass it as `before`.
  uint64_t next_serial() const { return serial_.load(std::memory_order_relaxed); }

  // Ends an object with all that it owns, memory included.
  void end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before) {
    objects.end(kind, handle, moment, before);
    if (kind == Kind::stream || kind == Kind::event) captures.end(handle);
    if (!serves_as(kind, Kind::context) || handle == 0) return;
    captures.end_owned(handle);
    if (kind != Kind::context) return;
    device.end_owned(handle, moment, before);
    host.end_owned(handle, moment, before);
  }

 private:
  alignas(64) std::atomic<uint64_t> serial_ = 1;
};

}  // namespace rollcage::tracker
