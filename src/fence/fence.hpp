#pragma once

#include <deque>

#include "fence/heap.hpp"

namespace rollcage::fence {

// The guarded memory of one process. Any thread may use it, but not a forked child.
class Fence {
 public:
  struct Share {
    struct Count {
      uint64_t arrays = 0;
      uint64_t bytes = 0;
    };
    Count guarded;
    std::array<Count, 3> unguarded;  // by Unguarded
  };

  explicit Fence(Host host) : host_(std::move(host)) {}

  Ledger& ledger() { return ledger_; }

  // In the context of the request's stream. 0 if it cannot be guarded.
  uint64_t allocate(const Request& request, Damages& damages);
  void count_unguarded(Unguarded reason, uint64_t size);
  Share share() const;

  // Null if that context has had no array.
  Heap* heap_of(uint64_t context) const;
  // Of the live contexts.
  std::vector<Heap*> heaps() const;

  // While this is held the fence calls no driver, so a capture can begin, and a stream or a context end.
  using Pause = std::unique_lock<std::shared_mutex>;
  Pause pause() { return Pause(gate_); }
  // During a pause.
  void end_context(uint64_t context);
  // Lets a device that has got a context reach the arrays of the others.
  void add_device(int device);

 private:
  Heap* add_heap(uint64_t context, int device);
  bool reserve_addresses();

  const Host host_;
  Ledger ledger_;
  std::shared_mutex gate_;
  mutable std::mutex mutex_;  // for what follows. Take no other while holding it
  bool has_addresses_ = false;
  std::deque<Heap> heaps_;
  std::vector<Heap*> live_heaps_;
  std::vector<int> devices_;
  Share share_;
};

}  // namespace rollcage::fence
