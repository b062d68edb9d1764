#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// The driver's private record of how far a stream has got, as found in driver 580.
//
// Each kernel or graph that is launched gets a slot, of which a stream has eight and an executable graph one.
// A slot has a word in memory that the GPU writes: 4n + 1 when the slot's n-th launch begins, and 4n + 2 when
// it has finished. A stream keeps a list of what its next operation must wait for, which after a launch names
// that slot and n.
//
//   handle ─▶ stream ─▶ list ─▶ entry ─▶ slot ─▶ semaphore ─▶ word
//
// The first two links are searched for, and the rest are checked. Nothing is written. An address is read
// through the kernel the first time, and after that only while its stream lives.
namespace rollcage::cuda {

struct Ticket {
  uint64_t word = 0;      // its address; 0 for no ticket
  uint32_t finished = 0;  // what that holds at the end. It holds one less while the launch runs

  explicit operator bool() const { return word != 0; }
};

class StreamStatus {
 public:
  // Nothing if the structures are not as expected. `stream` may be CU_STREAM_LEGACY or CU_STREAM_PER_THREAD,
  // and `context` must then be current. The driver must have used the stream.
  static std::optional<StreamStatus> find(uint64_t stream, uint64_t context);

  // Call just after the driver has taken a kernel, or a copy that may run as one, and let no other call use
  // the stream in between. No ticket if it took no slot, or if it is known to have finished.
  [[gnu::always_inline]] Ticket kernel_ticket() {
    // The slots are used in turn, and the list mostly has nothing else.
    const List& list = *list_;
    const Entry* const entry = entries_;
    if (slots_.empty() || load(list.entries) != entry || load(list.count) != 1) [[unlikely]]
      return search_for_ticket();
    Slot* slot = slots_.data() + next_;
    if (load(entry->kind) != Entry::kLaunch || load(entry->slot) != slot->address) [[unlikely]]
      return search_for_ticket();
    next_ = after(slot);
    return take(*slot, load(entry->turn));
  }

  // The same after a graph. `generation` must change whenever an executable graph has been destroyed.
  Ticket graph_ticket(uint64_t generation);

 private:
  struct Entry {
    static constexpr uint32_t kLaunch = 3;
    uint32_t kind;
    uint64_t slot;
    uint32_t turn;
    uint64_t channel, position;
  };
  struct List {
    uint64_t owners[2];
    uint32_t count;
    const Entry* entries;  // at first, those that follow
    uint32_t capacity;
  };
  struct Slot {
    uint64_t address;
    uint64_t word;
    uint32_t turn = 0;  // the last that was taken
  };

  // Other threads of the driver may be writing it.
  template <class T>
  [[gnu::always_inline]] static T load(const T& field) {
    return __atomic_load_n(&field, __ATOMIC_ACQUIRE);
  }

  [[gnu::always_inline]] static Ticket take(Slot& slot, uint32_t turn) {
    if (turn <= slot.turn) [[unlikely]]
      return {};  // it is an earlier launch's
    slot.turn = turn;
    return {slot.word, 4 * turn + 2};
  }

  size_t after(const Slot* slot) const { return slot == &slots_.back() ? 0 : slot - slots_.data() + 1; }

  static const List* find_list(uint64_t stream);
  std::span<const Entry> entries();
  Slot* find_slot(uint64_t address);
  Ticket search_for_ticket();

  uint64_t stream_ = 0;
  const List* list_ = nullptr;
  const Entry* entries_ = nullptr;
  uint64_t room_ = 0;  // how many of those are known to be readable
  size_t next_ = 0;
  std::vector<Slot> slots_;
  std::vector<Slot> graph_slots_;
  uint64_t generation_ = 0;
};

}  // namespace rollcage::cuda
