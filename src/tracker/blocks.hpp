#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <string_view>

#include "support/guest.hpp"
#include "support/spread.hpp"
#include "tracker/life.hpp"

namespace rollcage::tracker {

enum class Memory : uint8_t { device, pitched, pooled, managed, mapped, imported, pinned, registered };

// "device memory", "stream-ordered memory".
std::string_view name(Memory memory);

struct Block : Life {
  Memory memory = Memory::device;
  uint64_t base = 0;
  uint64_t size = 0;
  uint64_t context = 0;  // it ends with this; 0 for none
  uint64_t inode = 0;    // pinned: that of the mapping that the driver carved it from

  uint64_t end() const { return base + size; }
};

// Ranges of one address space that do not overlap, live and ended.
//
// A pool hands out the same ranges again and again. Ending such a block and adding it anew touches that block
// alone, so threads that allocate at once do not wait for each other.
class Blocks {
  struct Cell;

 public:
  // A block that was seen alive. It stays usable for as long as the Blocks does.
  class Sighting {
   public:
    Sighting() = default;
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

  // Replaces whatever it overlaps.
  Sighting add(const Block& block);
  void forget(uint64_t base, uint64_t size);

  // Ends the block unless it has been replaced since.
  static void end(const Sighting& seen, const Moment& moment);
  // These end the live blocks whose serial is below `before`.
  void end_range(uint64_t base, uint64_t size, const Moment& moment, uint64_t before);
  void end_owned(uint64_t context, const Moment& moment, uint64_t before);

  // The block that holds the address. The second gives only a live one.
  std::optional<Block> find(uint64_t address) const {
    if (!ever_used_.load(std::memory_order_relaxed)) return std::nullopt;
    return search(address);
  }
  Sighting sight(uint64_t address) const;

  bool has_live_block_in(uint64_t base, uint64_t size) const;
  size_t size() const;

 private:
  // Cells are used again but never freed. A block's range changes only under both the mutex and its cell's
  // lock, and the rest of it under the cell's lock alone. That lock need not be safe to fork: a child
  // cannot use its parent's driver, and the guard asks nothing about memory there.
  struct alignas(64) Cell {
    void lock();
    void unlock() { busy.store(false, std::memory_order_release); }
    void changed() { version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_release); }
    void end(const Moment& moment, uint64_t before);
    Sighting sight(uint64_t address);
    Sighting sight_locked();

    std::atomic<uint64_t> version = 0;
    std::atomic<bool> busy = false;
    Block block;  // of no size while the cell is spare
  };
  using Map = std::map<uint64_t, Cell*>;

  std::atomic<Cell*>& recent(uint64_t base) const { return recent_[support::spread(base, recent_.size())]; }
  std::optional<Block> search(uint64_t address) const;
  Sighting renew(const Block& block);
  Map::const_iterator first_ending_after(uint64_t address) const;
  Map::const_iterator erase(Map::const_iterator entry);  // with its cell locked
  Map::const_iterator erase_overlapping(uint64_t base, uint64_t size);
  void bound_memory();

  mutable std::array<std::atomic<Cell*>, 1024> recent_{};  // guesses, by base
  std::atomic<bool> ever_used_ = false;
  alignas(64) mutable support::ForkSafeMutex mutex_;
  Map blocks_;
  std::deque<Cell> cells_;
  std::vector<Cell*> spare_;
  size_t sweep_at_ = 2 * kEndedKept;
};

}  // namespace rollcage::tracker
