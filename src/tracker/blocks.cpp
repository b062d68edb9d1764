#include "tracker/blocks.hpp"

#include <thread>
#include <utility>

namespace rollcage::tracker {

std::string_view name(Memory memory) {
  constexpr std::array<std::string_view, 9> kNames{
      "device memory",   "pitched memory", "stream-ordered memory", "managed memory",    "mapped memory",
      "imported memory", "pinned memory",  "registered memory",     "reserved addresses"};
  return kNames[static_cast<size_t>(memory)];
}

void Blocks::Cell::lock() {
  while (busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
}

inline void Blocks::drop_pages(Cell& cell) const {
  if (std::exchange(cell.has_pages, false)) [[unlikely]]
    live_pages_.remove(cell.block.base, cell.block.size);
}

inline void Blocks::copy_to_mirror(Cell& cell) const {
  if (mirror_ && (cell.mirror_slot != 0 || cell.block.size >= kLeastMirrored))
    mirror_(cell.mirror_slot, cell.block);
}

inline void Blocks::changed(Cell& cell) const {
  cell.version.store(cell.version.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  copy_to_mirror(cell);
  if (cell.watched) [[unlikely]] {
    cell.watched = false;
    endings_->add(cell.block.base);
  }
}

inline void Blocks::end_cell(Cell& cell, const Moment& moment, uint64_t before) const {
  if (cell.block.ended || cell.block.serial >= before) return;
  drop_pages(cell);
  cell.block.ended = moment;
  changed(cell);
}

Blocks::LiveBlock Blocks::Cell::find_live(uint64_t address) {
  const std::lock_guard lock(*this);
  return address - block.base < block.size ? find_live_locked() : LiveBlock();
}

Blocks::LiveBlock Blocks::Cell::find_live_locked() {
  LiveBlock seen;
  if (block.ended) return seen;
  seen.cell_ = this;
  seen.version_ = version.load(std::memory_order_relaxed);
  seen.base_ = block.base;
  seen.size_ = block.size;
  return seen;
}

Blocks::Map::const_iterator Blocks::first_ending_after(uint64_t address) const {
  const auto next = blocks_.upper_bound(address);
  return next != blocks_.begin() && std::prev(next)->second->block.end() > address ? std::prev(next) : next;
}

Blocks::Map::const_iterator Blocks::erase(Map::const_iterator entry) {
  Cell& cell = *spare_.emplace_back(entry->second);
  if (std::exchange(cell.held, false) && cell.block.ended) {
    replaced_[cell.block.serial] = cell.block;
    if (replaced_.size() > kEndedKept) replaced_.erase(replaced_.begin());
  }
  drop_pages(cell);
  cell.block.size = 0;
  changed(cell);
  return blocks_.erase(entry);
}

Blocks::Map::const_iterator Blocks::erase_overlapping(uint64_t base, uint64_t size) {
  auto entry = first_ending_after(base);
  while (entry != blocks_.end() && entry->first < base + size) {
    const std::lock_guard lock(*entry->second);
    if (entry->second->block.ended) keep_reissued(entry->second->block);
    entry = erase(entry);
  }
  return entry;
}

void Blocks::keep_reissued(const Block& block) {
  constexpr size_t kReissuedKept = 1024;
  if (reissued_.size() < kReissuedKept) reissued_.emplace_back();
  reissued_[reissued_count_++ % kReissuedKept] = block;
}

std::optional<Block> Blocks::find_reissued(uint64_t base, uint64_t size) const {
  const std::lock_guard lock(mutex_);
  std::optional<Block> latest;
  for (const Block& block : reissued_) {
    if (block.distance_to(base) == 0 && size <= block.end() - base &&
        (!latest || block.ended->tick > latest->ended->tick))
      latest = block;
  }
  return latest;
}

void Blocks::add_pooled(uint64_t serial, const Moment& moment, uint64_t base, uint64_t size, int device,
                        LiveBlock& added) {
  if (Cell* cell = size ? recent(base).load(std::memory_order_acquire) : nullptr) {
    const std::lock_guard lock(*cell);
    if (Block& held = cell->block; held.base == base && held.size == size && held.memory == Memory::pooled) {
      held.serial = serial;
      held.created = moment;
      held.ended.reset();
      held.device = device;
      changed(*cell);
      added = cell->find_live_locked();
      return;
    }
  }
  added = add({{serial, moment}, Memory::pooled, base, size, 0, 0, device});
}

Blocks::LiveBlock Blocks::add(const Block& block) {
  if (block.size == 0) return {};
  const std::lock_guard lock(mutex_);
  if (blocks_.empty()) ever_used_.store(true, std::memory_order_relaxed);
  bound_memory();
  const auto next = erase_overlapping(block.base, block.size);
  if (spare_.empty()) spare_.push_back(&cells_.emplace_back());
  Cell& cell = *blocks_.emplace_hint(next, block.base, spare_.back())->second;
  spare_.pop_back();
  const std::lock_guard cell_lock(cell);
  cell.block = block;
  copy_to_mirror(cell);
  recent(block.base).store(&cell, std::memory_order_release);
  return cell.find_live_locked();
}

void Blocks::forget(uint64_t base, uint64_t size) {
  const std::lock_guard lock(mutex_);
  erase_overlapping(base, size);
}

void Blocks::bound_memory() {
  if (blocks_.size() < sweep_at_) return;
  std::vector<uint64_t> ticks;
  for (const auto& [base, cell] : blocks_) {
    const std::lock_guard lock(*cell);
    if (cell->block.ended) ticks.push_back(cell->block.ended->tick);
  }
  OldestEnded oldest(std::move(ticks));
  for (auto entry = blocks_.cbegin(); entry != blocks_.end();) {
    const std::lock_guard lock(*entry->second);
    entry = oldest.includes(entry->second->block) ? erase(entry) : std::next(entry);
  }
  sweep_at_ = blocks_.size() + std::max(kEndedKept, blocks_.size() / 2);
}

void Blocks::end(const LiveBlock& seen, const Moment& moment) {
  const std::lock_guard lock(*seen.cell_);
  if (seen.still_holds(seen.base_)) end_cell(*seen.cell_, moment, UINT64_MAX);
}

void Blocks::end_range(uint64_t base, uint64_t size, const Moment& moment, uint64_t before) {
  if (!ever_used_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex_);
  for (auto entry = first_ending_after(base); entry != blocks_.end() && entry->first < base + size; ++entry) {
    const std::lock_guard cell_lock(*entry->second);
    end_cell(*entry->second, moment, before);
  }
}

void Blocks::end_owned(uint64_t context, const Moment& moment, uint64_t before) {
  const std::lock_guard lock(mutex_);
  for (const auto& [base, cell] : blocks_) {
    const std::lock_guard cell_lock(*cell);
    if (cell->block.context == context) end_cell(*cell, moment, before);
  }
}

std::optional<Block> Blocks::first_in(uint64_t base, uint64_t size) const {
  const std::lock_guard lock(mutex_);
  const auto found = first_ending_after(base);
  if (found == blocks_.end() || (found->first > base && found->first - base >= size)) return std::nullopt;
  const std::lock_guard cell_lock(*found->second);
  return found->second->block;
}

Blocks::LiveBlock Blocks::find_live(uint64_t address) const {
  if (Cell* cell = recent(address).load(std::memory_order_acquire)) {
    if (const LiveBlock seen = cell->find_live(address)) return seen;
  }
  const std::lock_guard lock(mutex_);
  const auto found = first_ending_after(address);
  if (found == blocks_.end() || found->first > address) return {};
  if (found->first == address) recent(address).store(found->second, std::memory_order_release);
  return found->second->find_live(address);
}

void Blocks::note_page(const LiveBlock& seen, uint64_t address) const {
  if (!LivePages::is_within(address, seen.base_, seen.size_)) return;
  const std::lock_guard lock(*seen.cell_);
  if (!seen.still_holds(address)) return;
  seen.cell_->has_pages = true;
  live_pages_.add(address);
}

bool Blocks::watch(uint64_t base, uint64_t size, std::vector<uint64_t>& bases) {
  const std::lock_guard lock(mutex_);
  bool holds_first = false;
  for (auto entry = first_ending_after(base); entry != blocks_.end(); ++entry) {
    if (entry->first >= base && entry->first - base >= size) break;
    const std::lock_guard cell_lock(*entry->second);
    if (entry->second->block.ended) continue;
    entry->second->watched = true;
    bases.push_back(entry->first);
    holds_first |= entry->first <= base;
  }
  return holds_first;
}

uint64_t Blocks::hold(uint64_t address) {
  const LiveBlock seen = find_live(address);
  if (!seen) return 0;
  const std::lock_guard lock(*seen.cell_);
  const Memory memory = seen.cell_->block.memory;
  // The driver knows these by their addresses alone.
  if (!seen.still_holds(address) || memory == Memory::pooled || memory == Memory::mapped) return 0;
  seen.cell_->held = true;
  return seen.cell_->block.serial;
}

std::optional<Block> Blocks::find_ended(uint64_t address, uint64_t serial) const {
  if (const auto block = find(address); block && block->serial == serial)
    return block->ended ? block : std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = replaced_.find(serial);
  return found == replaced_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Block> Blocks::live_in(uint64_t base, uint64_t size, size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Block> found;
  for (auto entry = first_ending_after(base); entry != blocks_.end() && found.size() < most; ++entry) {
    if (entry->first >= base && entry->first - base >= size) break;
    const std::lock_guard cell_lock(*entry->second);
    if (!entry->second->block.ended) found.push_back(entry->second->block);
  }
  return found;
}

std::optional<Block> Blocks::nearest(uint64_t address) const {
  const auto first_live = [](auto entry, const auto& end) -> std::optional<Block> {
    for (; entry != end; ++entry) {
      const std::lock_guard cell_lock(*entry->second);
      if (!entry->second->block.ended) return entry->second->block;
    }
    return std::nullopt;
  };
  const std::lock_guard lock(mutex_);
  const auto split = first_ending_after(address);
  const auto above = first_live(split, blocks_.cend());
  const auto below = first_live(std::make_reverse_iterator(split), blocks_.crend());
  return !above || (below && below->distance_to(address) <= above->distance_to(address)) ? below : above;
}

size_t Blocks::size() const {
  const std::lock_guard lock(mutex_);
  return blocks_.size();
}

}  // namespace rollcage::tracker
