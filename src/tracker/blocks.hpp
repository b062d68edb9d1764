#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <string_view>

#include "support/guest.hpp"
#include "support/spread.hpp"
#include "tracker/endings.hpp"
#include "tracker/life.hpp"
#include "tracker/live_pages.hpp"

namespace rollcage::tracker {

enum class Memory : uint8_t {
  device,
  pitched,
  pooled,
  managed,
  mapped,
  imported,
  pinned,
  registered,
  reserved
};

// "device memory", "stream-ordered memory".
std::string_view name(Memory memory);

struct Block : Life {
  Memory memory = Memory::device;
  uint64_t base = 0;
  uint64_t size = 0;
  uint64_t context = 0;  // it ends with this; 0 for none
  // Pinned: the inode of the mapping that it was carved from. Mapped: its physical handle.
  uint64_t backing = 0;
  int device = kNoDevice;

  uint64_t end() const { return base + size; }
  bool on_host() const { return memory == Memory::pinned || memory == Memory::registered; }
  bool takes_device_memory() const { return memory != Memory::managed && memory != Memory::imported; }
  // In bytes from its first or last; 0 inside it.
  uint64_t distance_to(uint64_t address) const {
    return address < base ? base - address : address < end() ? 0 : address - end() + 1;
  }
};

// Is told of each change to a block of at least kLeastMirrored bytes, to keep a copy that outlives the
// process, and of any smaller block that takes its place. `slot` is its own, and starts as 0. A block that
// has been forgotten has no size. It is called under locks, and must take none.
using Mirror = void (*)(uint32_t& slot, const Block& block);
constexpr uint64_t kLeastMirrored = 64 << 10;

// Ranges of one address space that do not overlap, live and ended.
//
// A pool hands out the same ranges again and again. Ending such a block and adding it anew touches that block
// alone, so threads that allocate at once do not wait for each other.
class Blocks {
  struct Cell;

 public:
  // A block that was seen alive. It stays usable for as long as the Blocks does.
  class LiveBlock {
   public:
    LiveBlock() = default;
    explicit operator bool() const { return cell_ != nullptr; }
    // Whether that block holds the address, and has been neither ended nor replaced since.
    bool still_holds(uint64_t address) const {
      return address - base_ < size_ && cell_->version.load(std::memory_order_acquire) == version_;
    }

   private:
    friend Blocks;
    Cell* cell_ = nullptr;
    uint64_t version_ = 0;
    uint64_t base_ = 0;
    uint64_t size_ = 0;
  };

  explicit Blocks(Mirror mirror = nullptr, Endings* endings = nullptr) : mirror_(mirror), endings_(endings) {}

  // Replaces whatever it overlaps.
  LiveBlock add(const Block& block);
  // The same for a pool's block. It makes no Block where the range is as before, which would take a fifth of
  // all that we add to an allocation and its free.
  void add_pooled(uint64_t serial, const Moment& moment, uint64_t base, uint64_t size, int device,
                  LiveBlock& added);
  void forget(uint64_t base, uint64_t size);

  // Ends the block unless it has been replaced since.
  void end(const LiveBlock& seen, const Moment& moment);
  // These end the live blocks whose serial is below `before`.
  void end_range(uint64_t base, uint64_t size, const Moment& moment, uint64_t before);
  void end_owned(uint64_t context, const Moment& moment, uint64_t before);

  // The block that holds the address. The second gives only a live one.
  std::optional<Block> find(uint64_t address) const {
    if (!ever_used_.load(std::memory_order_relaxed)) return std::nullopt;
    return first_in(address, 1);
  }
  LiveBlock find_live(uint64_t address) const;

  // For those who need not know which block it is. The second enters the page of an address in a block.
  const LivePages& live_pages() const { return live_pages_; }
  void note_page(const LiveBlock& seen, uint64_t address) const;

  // The first block, live or ended, that overlaps the range.
  std::optional<Block> first_in(uint64_t base, uint64_t size) const;

  // Has the end of each live block that overlaps the range entered in the Endings, and adds its base to
  // `bases`. Returns whether one holds the first byte.
  bool watch(uint64_t base, uint64_t size, std::vector<uint64_t>& bases);

  // For a node that holds on to the live block at an address: its serial, or 0. The second gives that block
  // if it has ended, even after another has taken its place.
  uint64_t hold(uint64_t address);
  std::optional<Block> find_ended(uint64_t address, uint64_t serial) const;

  // The latest ended block that held all of the range, of those whose addresses have gone to others.
  std::optional<Block> find_reissued(uint64_t base, uint64_t size) const;

  // The live blocks that overlap the range, in order, and at most `most` of them.
  std::vector<Block> live_in(uint64_t base, uint64_t size, size_t most = SIZE_MAX) const;
  // The live block that holds the address, else the one whose edge is closest.
  std::optional<Block> nearest(uint64_t address) const;
  size_t size() const;

 private:
  // Cells are used again but never freed. A block's range changes only under both the mutex and its cell's
  // lock, and the rest of it under the cell's lock alone. That lock need not be safe to fork: a child
  // cannot use its parent's driver, and the guard asks nothing about memory there.
  struct alignas(64) Cell {
    void lock();
    void unlock() { busy.store(false, std::memory_order_release); }
    LiveBlock find_live(uint64_t address);
    LiveBlock find_live_locked();

    std::atomic<uint64_t> version = 0;
    std::atomic<bool> busy = false;
    bool watched = false;
    bool held = false;
    bool has_pages = false;  // among the live ones
    uint32_t mirror_slot = 0;
    Block block;  // of no size while the cell is spare
  };
  static_assert(sizeof(Cell) == 128);
  using Map = std::map<uint64_t, Cell*>;

  std::atomic<Cell*>& recent(uint64_t base) const { return recent_[support::spread(base, recent_.size())]; }
  // These four take a locked cell.
  void drop_pages(Cell& cell) const;
  void copy_to_mirror(Cell& cell) const;
  void changed(Cell& cell) const;
  void end_cell(Cell& cell, const Moment& moment, uint64_t before) const;
  Map::const_iterator first_ending_after(uint64_t address) const;
  Map::const_iterator erase(Map::const_iterator entry);  // with its cell locked
  Map::const_iterator erase_overlapping(uint64_t base, uint64_t size);
  void keep_reissued(const Block& block);
  void bound_memory();

  mutable std::array<std::atomic<Cell*>, 4096> recent_{};  // guesses, by base
  mutable LivePages live_pages_;
  std::atomic<bool> ever_used_ = false;
  const Mirror mirror_;
  Endings* const endings_;
  alignas(64) mutable support::ForkSafeMutex mutex_;
  Map blocks_;
  std::deque<Cell> cells_;
  std::vector<Cell*> spare_;
  std::map<uint64_t, Block> replaced_;  // the latest that were held, by serial
  std::vector<Block> reissued_;         // a ring
  size_t reissued_count_ = 0;
  size_t sweep_at_ = 2 * kEndedKept;
};

}  // namespace rollcage::tracker
