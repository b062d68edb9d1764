#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <span>

#include "fence/slot.hpp"

namespace rollcage::fence {

// Which array is at each address, and what has used it. Launches come here, so its lock is never held over
// a call to the driver. A forked child must stay away.
class Ledger {
 public:
  // Gives it the reserved addresses that slots are placed in.
  void open(uint64_t base, uint64_t size);
  bool covers(uint64_t address) const { return address - base_ < size_; }

  // Chooses the slot's start. Addresses go round, so that those of a freed array stay unmapped for long.
  bool place(Slot& slot);
  void remove(Slot& slot);

  // Puts a new array at the end of the slot, and returns its address.
  uint64_t begin(Slot& slot, const Request& request);
  // The slot of the live array that starts there, or null.
  Slot* end(uint64_t base, const tracker::Moment& moment);

  struct Found : Request {
    uint64_t base;
    uint64_t slot_start;
    uint64_t physical;
  };
  // The live array that holds the address.
  std::optional<Found> find(uint64_t address) const;
  // The start of the array, live or freed, whose slot has the address in its pages or beside them; 0 for
  // none.
  uint64_t base_near(uint64_t address) const;
  Array copy_of(const Array& array) const;

  struct Launch {
    const std::shared_ptr<const tracker::KernelFacts>& kernel;
    void* const* arguments;
    const Stream& stream;
    uint64_t site;
    uint64_t tick;
    bool captured;
  };
  // Returns false if an argument points into an array that has been freed.
  bool note_launch(const Launch& launch);
  void note_use(uint64_t address, const Stream& stream);
  // Whether no other stream has used its array. With no id, no other context.
  bool is_only_in(const Slot& slot, const Stream& stream) const;
  void note_intact(Array& array, uint64_t tick);

  size_t touched_count() const { return touched_count_.load(std::memory_order_relaxed); }
  // The heap's slots whose live arrays have been given to launches, and used in that stream if it has an id.
  std::vector<Slot*> take_touched(const Heap& heap, const Stream& stream);

  // `change` may reset some of it.
  tracker::Usage usage(uint64_t account, int device, void (*change)(tracker::Usage&) = nullptr);
  // Of all accounts.
  struct Totals {
    uint64_t slack = 0;
    uint64_t idle = 0;
    uint64_t idle_in_pools = 0;  // the driver's, as against the frameworks'
  };
  Totals totals(int device) const;

 private:
  struct Account : tracker::Usage {
    Kind kind = Kind::plain;
  };

  Slot* slot_at(uint64_t address) const {
    return covers(address) ? pages_[(address - base_) / kPage] : nullptr;
  }
  std::span<Slot*> pages_with_gaps(const Slot& slot);
  std::shared_ptr<Array> reuse_record(const Request& request);
  void note_given(Slot& slot, const Launch& launch, bool in_structure);

  std::atomic<uint64_t> base_ = 0;
  std::atomic<uint64_t> size_ = 0;
  mutable std::mutex mutex_;
  std::vector<Slot*> pages_;  // a slot has the unmapped pages around it too
  size_t next_page_ = 0;
  std::deque<std::shared_ptr<Array>> past_arrays_;  // a sweep may still have them
  std::vector<Slot*> touched_;
  std::atomic<size_t> touched_count_ = 0;
  std::map<std::pair<int, uint64_t>, Account> accounts_;
};

}  // namespace rollcage::fence
