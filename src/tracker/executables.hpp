#pragma once

#include <deque>
#include <set>

#include "tracker/blocks.hpp"
#include "tracker/graphs.hpp"

namespace rollcage::tracker {

// What the driver says is in a graph.
struct GraphCensus {
  size_t kernels = 0;
  size_t graphs = 0;  // children and conditionals, and nodes of a kind that we do not know
  size_t others = 0;
  size_t transfers = 0;          // of those, the copies and sets
  bool ends_in_kernels = false;  // every other node has one that depends on it
};

// The note on an executable graph.
class Executable {
 public:
  struct Version {
    uint64_t number = 0;  // 0 for none. Each change gives it another
    bool only_kernels = false;
    bool ends_in_kernels = false;
  };

  Version version() const {
    const uint64_t packed = version_.load(std::memory_order_relaxed);
    return {packed >> 2, (packed & 2) != 0, (packed & 1) != 0};
  }
  // Whether a launch has nothing to look into: no node is new or has host memory, and nothing has ended.
  bool is_settled(const Endings& endings) const {
    return settled_at_.load(std::memory_order_acquire) == endings.count();
  }

  // As in Graphs. The driver does not let one thread update it while another launches it.
  std::vector<uint32_t> collectives;

 private:
  friend class Executables;

  struct Contents {
    std::vector<PlacedNode> nodes;
    GraphCensus census;
  };

  std::atomic<uint64_t> version_ = 0;
  std::atomic<uint64_t> settled_at_ = UINT64_MAX;
  std::shared_ptr<Contents> contents_;
  // These are places in its list of nodes.
  std::unordered_map<uint64_t, uint32_t> by_id_;    // filled when one is first changed
  std::set<std::pair<uint64_t, uint32_t>> by_key_;  // as in Endings
  std::vector<uint32_t> due_;
  std::set<uint32_t> always_due_;
  uint64_t endings_seen_ = 0;
  std::set<uint64_t> disabled_;  // ids
  bool any_may_be_disabled_ = false;
};

// The nodes of executable graphs, and which of them a launch has to check. What one held is kept for a while
// after it has been updated or destroyed, since a launch of it may still be running.
class Executables {
 public:
  Executables(const Endings& endings, Blocks& device, Blocks& host)
      : endings_(endings), device_(device), host_(host) {}

  // For a new one too.
  void update(Executable& executable, std::vector<PlacedNode> nodes, const GraphCensus& census);
  // With an id that it lacks, these give up on every node that may be meant. `nodes` is the node and all
  // inside.
  void replace(Executable& executable, uint64_t id, std::span<const PlacedNode> nodes);
  void enable(Executable& executable, uint64_t id, bool enabled);
  void retire(Executable& executable);

  // The nodes that are new, that refer to something that has ended since they passed, or that have host
  // memory, whose end we are not told of. They stay due until `settle`.
  std::vector<PlacedNode> due(Executable& executable);
  void settle(Executable& executable);

  struct Launched {
    std::vector<SharedNode> kernels;      // empty unless we know all of its kernels, copies and sets
    std::vector<PointerArgument> copied;  // where its copies and sets begin
  };
  // Empty once that version has been forgotten.
  Launched launched(uint64_t version) const;

 private:
  void renumber(Executable& executable);
  void retire_locked(uint64_t version);
  std::optional<uint32_t> place_of(Executable& executable, uint64_t id);
  static void make_all_due(Executable& executable);
  void follow_endings(Executable& executable) const;
  // Returns whether all that it refers to is watched.
  bool watch(const Node& node, std::vector<uint64_t>& keys);

  const Endings& endings_;
  Blocks& device_;
  Blocks& host_;
  mutable support::ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<const Executable::Contents>> versions_;
  std::deque<uint64_t> retired_;
  size_t retired_nodes_ = 0;
  uint64_t last_version_ = 0;
};

}  // namespace rollcage::tracker
