#pragma once

#include <deque>
#include <list>

#include "fence/allowance.hpp"
#include "fence/marks.hpp"
#include "fence/stock.hpp"
#include "fence/sweeper.hpp"

namespace rollcage::fence {

// The way of a slot from a free in stream order to being spare:
//
//   postponed   while the driver may not be called
//   waiting     for the other streams that have used its array
//   unchecked   until its stream's next sweep, which is put off so that one launch serves many
//   held        so that a use of the freed array finds no other there
//
// It is for one context, which must be current, and for one thread at a time.
class Quarantine {
 public:
  // How much is held at most. Up to half as much again may be unchecked in each stream.
  static constexpr uint64_t kBudget = 256 << 20;

  Quarantine(Stock& stock, Sweeper& sweeper, const Host& host)
      : stock_(stock), sweeper_(sweeper), host_(host) {}

  // The slot's stream has no id if it is to wait for the whole context. This calls no driver.
  void add(Slot& slot) { postponed_.push_back(&slot); }
  // Moves slots on as far as is due, and says whether that has queued a sweep.
  bool advance(uint64_t idle_bytes);
  // The same for all that can be, until only `budget` bytes are held.
  void hurry(uint64_t budget);
  // Makes them spare with no last look, and so calls no driver.
  void give_up_held();
  // Before the stream is destroyed.
  void end_stream(const Stream& stream);
  // After any context has been.
  void forget_marks(uint64_t context);
  // After its own has: returns every slot that it has.
  std::vector<Slot*> take_all();

  // A stream that is destroyed goes on with its work.
  bool ended_streams_are_idle() { return ended_streams_.are_passed(); }
  uint64_t waiting_bytes() const { return waiting_bytes_; }
  const std::deque<Slot*>& held() const { return held_; }

 private:
  struct Waiting {
    Slot* slot;
    Marks marks;
  };
  struct Unchecked {
    std::vector<Slot*> slots;
    uint64_t bytes = 0;
  };

  void admit(Slot& slot);
  void admit_all();
  void add_unchecked(Slot& slot);
  void sweep(const std::vector<Slot*>& unchecked, uint64_t budget);

  Stock& stock_;
  Sweeper& sweeper_;
  const Host& host_;
  std::vector<Slot*> postponed_;
  std::list<Waiting> waiting_;
  std::map<uint64_t, Unchecked> unchecked_;  // by the stream's id
  std::deque<Slot*> held_;
  uint64_t waiting_bytes_ = 0;
  uint64_t held_bytes_ = 0;
  Marks ended_streams_;  // whose work goes on, and may use any array
  Allowance allowance_{0.005, 20e-6, 400e-6};
};

}  // namespace rollcage::fence
