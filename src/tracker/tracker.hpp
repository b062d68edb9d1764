#pragma once

#include "tracker/blocks.hpp"
#include "tracker/captures.hpp"
#include "tracker/executables.hpp"
#include "tracker/linked_cubins.hpp"
#include "tracker/locked_ranges.hpp"
#include "tracker/memory_history.hpp"
#include "tracker/objects.hpp"
#include "tracker/tensor_maps.hpp"

namespace rollcage::tracker {

// The note on a physical allocation.
struct PhysicalMemory {
  explicit PhysicalMemory(uint64_t bytes) : size(bytes) {}

  const uint64_t size;
  std::atomic<int> references = 1;
};

// What is alive in one process, and who made or ended it. It holds no rules and calls no driver.
// Every member may be used from any thread.
class Tracker {
 public:
  static constexpr int kDevices = 64;

  explicit Tracker(Mirror mirror = nullptr) : device(mirror, &endings), host(mirror, &endings) {}

  // The first cuInit that succeeded, and the process that made it.
  std::atomic<int> initialized_by = 0;
  Moment first_use;
  bool forked_after_use = false;

  // Every launch reads these two and the flag above, so they share a page.
  Captures captures;
  alignas(64) Objects objects{&endings};

  // For each kind: one may have been made that we never saw, perhaps at the address of one that has ended.
  std::array<std::atomic<bool>, kKinds> made_unseen{};
  std::array<std::atomic<uint64_t>, kDevices> primary_contexts{};

  Endings endings;
  Blocks device;
  Blocks host;       // pinned and registered
  Blocks reserved;   // ranges of addresses, in which blocks are mapped
  Blocks of_graphs;  // what their allocation nodes were given, which comes and goes with each run
  MemoryHistory history;
  Graphs graphs;
  Executables executables{endings, device, host};
  TensorMaps tensor_maps;
  LockedRanges locked;
  LinkedCubins linked;

  Life begin_life(const Moment& moment) { return {serial_.fetch_add(1, std::memory_order_relaxed), moment}; }
  // Read this before a call that ends something, and pass it as `before`.
  uint64_t next_serial() const { return serial_.load(std::memory_order_relaxed); }

  // Ends an object with all that it owns, memory included.
  void end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before);

  // A capture has ended and given no graph. The driver frees it, even if it was the program's or a node's.
  void end_failed_capture(const Capture& capture, const Moment& moment, uint64_t before);
  // For a graph's allocation node.
  void give_to_graph(uint64_t base, uint64_t size);

  void assume_all_made_unseen() {
    for (auto& flag : made_unseen) flag = true;
  }
  bool is_primary(uint64_t context) const;

  // The live blocks that hold the address, outermost first: a reservation, then what is mapped in it.
  std::vector<Block> blocks_at(uint64_t address) const;
  // The live blocks of one device's memory, in order.
  std::vector<Block> memory_of(int ordinal) const;

 private:
  alignas(64) std::atomic<uint64_t> serial_ = 1;
};

}  // namespace rollcage::tracker
