#pragma once

#include <map>

#include "cuda/driver.hpp"
#include "fence/ledger.hpp"

namespace rollcage::fence {

// The slots of one context: their making and ending, and the spare ones. It is for one thread at a time.
class Stock {
 public:
  Stock(Ledger& ledger, Heap& heap, const CUmemAllocationProp& properties)
      : ledger_(ledger), heap_(heap), properties_(properties), devices_{properties.location.id} {}

  // Null if the driver has no memory for it, or the ledger no addresses.
  Slot* make(uint64_t bytes);
  void destroy(Slot& slot);
  // For all slots, and those to come.
  void grant(int device);

  void add_spare(Slot& slot) { spare_[{slot.stream.id, slot.array->size}].push_back(&slot); }
  // One that last had an array of this size in this stream. Its pattern is right, and it can be used at once.
  Slot* take_same(const Stream& stream, uint64_t size);
  // An idle one of as many pages, if the stream has more than `kept` of them.
  Slot* take_similar(const Stream& stream, uint64_t size, size_t kept);
  // Destroys idle ones, the longest freed first, until that much has gone. Returns how much has.
  uint64_t release(uint64_t bytes);
  void move_spares(const Stream& from, const Stream& to);

  std::map<uint64_t, Slot>& slots() { return slots_; }
  uint64_t bytes() const { return bytes_; }

 private:
  using Key = std::pair<uint64_t, uint64_t>;  // a stream's id and an array's size

  Ledger& ledger_;
  Heap& heap_;
  const CUmemAllocationProp properties_;
  std::vector<int> devices_;
  std::map<uint64_t, Slot> slots_;           // by their physical handles
  std::map<Key, std::vector<Slot*>> spare_;  // the longest spare first
  uint64_t bytes_ = 0;
};

}  // namespace rollcage::fence
