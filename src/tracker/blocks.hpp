#pragma once

#include <atomic>
#include <map>
#include <string_view>

#include "support/guest.hpp"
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
class Blocks {
 public:
  // Replaces whatever it overlaps.
  void add(const Block& block);
  void forget(uint64_t base, uint64_t size);

  // These end the live blocks whose serial is below `before`.
  void end_range(uint64_t base, uint64_t size, const Moment& moment, uint64_t before);
  void end_owned(uint64_t context, const Moment& moment, uint64_t before);

  // The block that holds the address.
  std::optional<Block> find(uint64_t address) const;

  // Changes whenever a live block ends, so that "is alive" can be cached.
  uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }
  size_t size() const;

 private:
  using Map = std::map<uint64_t, Block>;

  Map::iterator first_ending_after(uint64_t address) const;
  Map::iterator erase_overlapping(Map::iterator from, uint64_t end);
  void note_gone(const Block& block);
  void end_one(Block& block, const Moment& moment, uint64_t before);
  void bound_memory();

  mutable support::ForkSafeMutex mutex_;
  mutable Map blocks_;
  // Programs allocate, use and free one address after another, so this often saves the search.
  mutable Map::iterator latest_ = blocks_.end();
  size_t ended_ = 0;
  std::atomic<bool> ever_used_ = false;
  std::atomic<uint64_t> epoch_ = 0;
};

}  // namespace rollcage::tracker
